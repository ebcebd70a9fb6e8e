#include <gtest/gtest.h>

#include "programs.hpp"
#include "support/allocation_counter.hpp"

namespace wootz::runtime {
namespace {

TEST(Context, AllocatesNothingOnceWarm) {
  const ThreadCount count(2);
  Context context = sample_context();
  std::vector<float> x(300);
  std::vector<float> result(300);
  const auto allocations_of_call = [&](int64_t size) {
    const size_t before = test::allocations;
    const int64_t shape[] = {size, 3};
    const int64_t transposed[] = {1, size};
    const TensorView inputs[] = {{DType::f32, x.data(), shape}, {DType::f32, x.data(), shape, transposed}};
    void* const outputs[] = {result.data()};
    context.run(twice_sum, inputs, outputs);
    return test::allocations - before;
  };
  EXPECT_GT(allocations_of_call(100), 0U);
  for (const int64_t size : {100, 1, 40, 100}) EXPECT_EQ(allocations_of_call(size), 0U) << size;
}

}  // namespace
}  // namespace wootz::runtime
