// Tensor code at the edges of a thread's and a process's life.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"
#include "tensors.hpp"

namespace wootz::test {
namespace {

using testing::HasSubstr;

// It needs inference and the search for overlaps, which both keep memory for each thread.
float doubled_total() {
  const Tensor x = counting({4});
  return jit([&, alias = x.slice(0, 0)] {
           x += alias;
           return sum(x);
         })()
      .item<float>();
}

TEST(LifetimeDeathTest, OperationsWorkInTheDestructorOfAStatic) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run_and_exit = [] {
    std::atexit([] { _exit(doubled_total() == 12 ? 0 : 1); });
    doubled_total();
    std::exit(2);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(run_and_exit(), testing::ExitedWithCode(0), "");
}

TEST(Lifetime, ATraceEndsWithItsThread) {
  Tensor y;
  std::thread([&] {
    begin_trace();
    y = counting({3}) + 1;
  }).join();
  EXPECT_THAT(error_message([&] { floats(y); }), HasSubstr("aborted"));
}

TEST(Lifetime, AForkedChildDoesNotWaitForItsParentsCompile) {
  doubled_total();  // So that the fork cannot catch the compiler setting up a static.
  const ScratchFolder folder;
  const ScopedVariable empty_disk_cache("WOOTZ_CACHE_DIR", folder.path());
  const CacheCounter counter;
  const std::jthread compiling(doubled_total);
  while (counter.misses() == 0) std::this_thread::yield();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(doubled_total() == 12 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace wootz::test
