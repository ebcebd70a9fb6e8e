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

// A tensor of 3 that sets `is_freed` when its memory is given up, and spoils that memory.
Tensor watched_tensor(bool& is_freed) {
  const std::shared_ptr<float> memory(new float[]{1, 2, 3}, [&is_freed](float* values) {
    std::fill_n(values, 3, -1);
    is_freed = true;
    delete[] values;
  });
  return Tensor::borrow(memory.get(), DType::f32, {3}, {}, memory);
}

TEST(Lifetime, AnInputLastsExactlyUntilItsCallEndsWhoeverMakesAndDropsIt) {
  const auto here = [](const auto& work) { work(); };
  const auto elsewhere = [](const auto& work) { std::thread(work).join(); };
  const auto check = [](const auto& make, const auto& drop, bool throws) {
    bool is_freed = false;
    Tensor x;
    make([&] { x = watched_tensor(is_freed); });
    const auto f = jit([&] {
      Tensor y = x + x.flip(0);
      drop([&] { x = {}; });
      EXPECT_FALSE(is_freed);
      if (throws) throw Error("stopped");
      return y;
    });
    EXPECT_EQ(error_message([&] { EXPECT_EQ(floats(f()), Floats(3, 4)); }),
              throws ? "stopped" : "(no error)");
    EXPECT_TRUE(is_freed);
  };
  for (const bool throws : {false, true}) {
    check(here, here, throws);
    check(here, elsewhere, throws);
    check(elsewhere, here, throws);
    check(elsewhere, elsewhere, throws);
  }
}

TEST(Lifetime, AJittedFunctionsTraceCannotBecomeAHandle) {
  const auto f = jit([](const Tensor& x) {
    const Tensor y = x + 1;
    end_trace();
  });
  EXPECT_THAT(error_message([&] { f(counting({3})); }),
              HasSubstr("cannot end the trace of a jitted function"));
  EXPECT_FALSE(is_tracing());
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
