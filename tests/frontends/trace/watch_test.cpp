// A trace whose inputs change before it ends.

#include "frontends/trace/fingerprint.hpp"
#include "tensors.hpp"

namespace wootz::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const auto is_about_a_change =
    AllOf(HasSubstr("watch_test.cpp:"), HasSubstr("was changed after it was used"));

TEST(Watch, OneChangedElementIsAnErrorInBorrowedOrOwnMemory) {
  Floats memory(65537);
  for (const Tensor& row : {Tensor::borrow(memory.data(), {65537}), Tensor::zeros({65537})}) {
    const auto function = [&] {
      Tensor total = row + 1;
      row.data<float>()[12345] += 1;
      return total + row;
    };
    EXPECT_THAT(error_message(jit(function)), is_about_a_change);
    EXPECT_THAT(error_message([&] {
                  const TraceScope scope;
                  const Tensor total = function();
                  end_trace();
                }),
                is_about_a_change);
    EXPECT_FALSE(is_tracing());
  }
}

TEST(Watch, AWarmCallSeesABufferThatIsFilledAgain) {
  Floats buffer(1000);
  const auto function = jit([&](float step) {
    Tensor total = Tensor::zeros({1000});
    for (int i = 0; i < 3; ++i) {
      std::ranges::fill(buffer, static_cast<float>(i) * step);
      total = total + Tensor::borrow(buffer.data(), {1000});
    }
    return total;
  });
  for (int call = 0; call < 3; ++call) EXPECT_EQ(floats(function(0)), Floats(1000, 0));
  EXPECT_THAT(error_message([&] { function(1); }), is_about_a_change);
}

TEST(Fingerprint, DependsOnExactlyTheElementsOfAView) {
  Floats memory(60);
  const std::vector<int64_t> shape = {2, 5, 3, 2};
  const std::vector<int64_t> strides = {1, 0, -8, 30};
  const TensorView view = {DType::f32, memory.data() + 16, shape, strides};
  const trace::Coverage all = {.exact_bytes = 1000, .samples = 2};
  const uint64_t before = trace::fingerprint(view, all);
  for (size_t i = 0; i < memory.size(); ++i) {
    memory[i] = 1;
    EXPECT_EQ(trace::fingerprint(view, all) != before, i % 30 < 18 && i % 30 % 8 < 2) << i;
    memory[i] = 0;
  }
}

}  // namespace
}  // namespace wootz::test
