#include "support/allocation_counter.hpp"
#include "tensors.hpp"

namespace wootz::test {
namespace {

TEST(Jit, AllocatesNothingOnceWarm) {
  const auto f = jit([](const Tensor& x, const Tensor& total) {
    total += x;
    const Tensor rows = rms_norm(x.reshape({-1, 16}));
    return softmax(rows * 2 - mean(rows, {1}, true));
  });
  for (const int64_t size : {256, 1 << 18}) {
    const Tensor x = Tensor::zeros({size});
    const Tensor total = Tensor::zeros({size});
    for (int call = 0; call < 100; ++call) f(x, total);
    const size_t before = allocations;
    for (int call = 0; call < 10; ++call) f(x, total);
    EXPECT_EQ(allocations - before, 0U) << size;
  }
}

// So many that some share a slot of any table that holds their types.
TEST(Jit, InfersEachTypeOnceAmongHundredsOfOperations) {
  const auto allocations_with = [](int64_t shapes) {
    const auto f = jit([shapes](const Tensor& x) {
      for (int64_t i = 0; i < 300; ++i) static_cast<void>(x + x.broadcast_to({2 + i % shapes}));
      return x + 1;
    });
    const Tensor x = Tensor::zeros({1});
    for (int call = 0; call < 5; ++call) f(x);
    const size_t before = allocations;
    f(x);
    return allocations - before;
  };
  EXPECT_EQ(allocations_with(300), allocations_with(1));
}

}  // namespace
}  // namespace wootz::test
