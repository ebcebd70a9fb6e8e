#include <malloc.h>

#include <barrier>
#include <fstream>
#include <random>
#include <thread>

#include "frontends/trace/tensors.hpp"
#include "support/scoped_variable.hpp"
#include "support/scratch_folder.hpp"

// Only there under a sanitizer, whose allocator replaces the C library's.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace wootz::test {
namespace {

constexpr int thread_count = 8;

template <class Work>
void on_each_thread(const Work& work) {
  std::barrier together(thread_count);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back([&, thread] {
      together.arrive_and_wait();
      work(thread);
    });
  }
}

int64_t heap_bytes() {
  return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes != nullptr
                                  ? __sanitizer_get_current_allocated_bytes()
                                  : mallinfo2().uordblks);
}

int loaded_libraries() {
  int count = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("r-xp") != std::string::npos && line.find("memfd:wootz") != std::string::npos) ++count;
  }
  return count;
}

// Signatures differ in rank and in operations. The ranks share their kernels, which spares the C++ compiler.
class Variant {
 public:
  explicit Variant(int number) : operations_(1 + number / 25), shape_(1 + number % 25, 1) {
    shape_.back() = 3;
  }

  Tensor input(float value) const { return Tensor::full(shape_, value); }

  template <class T>
  T operator()(const T& x) const {
    T y = x * 2;
    for (int bits = operations_; bits > 1; bits /= 2) y = bits % 2 == 0 ? y + x : y * 3;
    return y;
  }

 private:
  int operations_;
  std::vector<int64_t> shape_;
};

void exercise(const Variant& variant, float value, TraceHandle& kept) {
  const Tensor x = variant.input(value);
  EXPECT_EQ(floats(jit(variant)(x)), Floats(3, variant(value)));
  begin_trace();
  const Tensor y = variant(x);
  TraceHandle handle = end_trace();
  x.data<float>()[0] = 1;
  handle.execute();
  EXPECT_EQ(floats(y)[0], variant(1.0F));

  if (!kept.empty()) {
    const Floats before = floats(kept.outputs()[0]);
    kept.outputs()[0].data<float>()[0] = -1;
    kept.execute();  // Its entry may be long gone.
    EXPECT_EQ(floats(kept.outputs()[0]), before);
  }
  if (kept.empty() || value == 0) kept = std::move(handle);
}

// Each thread replaces a weight that all of them use, so the last reference goes at any moment of another's
// call.
TEST(TraceCache, CountsEveryHitAndFreesEveryInputThatThreadsReplace) {
  constexpr int calls = 2000;
  std::atomic<int> alive = 0;
  const auto new_weight = [&] {
    ++alive;
    const std::shared_ptr<float> memory(new float[]{2, 2, 2}, [&](const float* values) {
      delete[] values;
      --alive;
    });
    return Tensor::borrow(memory.get(), DType::f32, {3}, {}, memory);
  };
  std::mutex mutex;
  Tensor weight = new_weight();
  const auto f = jit([&](const Tensor& x) {
    const std::scoped_lock lock(mutex);
    Tensor y = x * weight;
    weight = new_weight();
    return y + weight;
  });
  const CacheCounter counter;
  on_each_thread([&](int thread) {
    const Tensor x = Tensor::full({3}, thread);
    for (int call = 0; call < calls; ++call) ASSERT_EQ(floats(f(x)), Floats(3, 2.0F * (thread + 1)));
  });
  EXPECT_EQ(alive, 1);
  EXPECT_EQ(counter.hits(), thread_count * calls - 1);
}

// WOOTZ_SIGNATURES=5000 makes it longer.
TEST(TraceCache, StaysFlatWhileThreadsTraceEvictAndClear) {
  const char* wanted = std::getenv("WOOTZ_SIGNATURES");
  const int signatures = wanted != nullptr ? std::stoi(wanted) : 200;
  constexpr int capacity = 16;
  constexpr int rounds = 4;
  const CacheCounter counter;
  trace_cache::set_capacity(capacity);

  std::vector<int64_t> heap;
  for (int round = 0; round < rounds; ++round) {
    on_each_thread([&](int thread) {
      std::mt19937 random(round * thread_count + thread);
      TraceHandle kept;
      for (int number = round + rounds * thread; number < signatures; number += rounds * thread_count) {
        exercise(Variant(number), static_cast<float>(random() % 4), kept);
        for (int i = 0; i < 20; ++i) exercise(Variant(i % 3), static_cast<float>(random() % 4), kept);
        if (number % 37 == 0) trace_cache::clear();
      }
    });
    EXPECT_LE(loaded_libraries(), capacity);
    trace_cache::clear();
    EXPECT_EQ(loaded_libraries(), 0);
    heap.push_back(heap_bytes());
  }
  EXPECT_GE(counter.misses(), signatures);
  EXPECT_GT(counter.evictions(), 0);
  // One executable takes several kilobytes, so a leak of each would be ten times this.
  EXPECT_LT(heap.back() - heap[1], 32 << 10);
  trace_cache::set_capacity(256);
}

TEST(TraceCache, CompilesOnceForThreadsThatMissTogether) {
  const CacheCounter counter;
  const Tensor x = counting({3});
  on_each_thread([&](int /*thread*/) { EXPECT_EQ(floats(x * x), (Floats{0, 1, 4})); });
  EXPECT_EQ(counter.misses(), 1);
  EXPECT_EQ(counter.hits(), thread_count - 1);
}

TEST(TraceCache, ServesOtherSignaturesDuringACompile) {
  const CacheCounter counter;
  const ScratchFolder folder;
  const Tensor x = counting({3});
  EXPECT_EQ(floats(-x), (Floats{0, -1, -2}));

  // It stands for a compiler that takes as long as the test likes, and then fails.
  const std::string compiler =
      folder.add("c++", "#!/bin/sh\ncd '" + folder.path() +
                            "'\n"
                            "touch started\nuntil [ -e go ]; do sleep 0.01; done\nexit 1\n");
  std::filesystem::permissions(compiler, std::filesystem::perms::owner_all);
  const ScopedVariable slow_compiler("WOOTZ_CXX", compiler);
  const std::jthread slow(
      [&] { EXPECT_THAT(error_message([&] { x + x; }), testing::HasSubstr("cannot build")); });
  while (!std::filesystem::exists(folder / "started"))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));

  EXPECT_EQ(floats(-x), (Floats{0, -1, -2}));
  EXPECT_EQ((-x.slice(0, 0, 0)).element_count(), 0);  // A miss that needs no kernel.
  trace_cache::clear();
  EXPECT_EQ(counter.misses(), 3);
  folder.add("go", "");
}

}  // namespace
}  // namespace wootz::test
