// Depthwise convolutions of narrow types, in narrow groups and of one axis. contraction_test.cpp has their
// windows.

#include <gmock/gmock.h>

#include "compiler/differential.hpp"
#include "compiler/ops/convolution.hpp"

namespace wootz::test {
namespace depthwise_tests {

using namespace ops;

const Size n = Size::symbol("n", {1, 1000});

// The oracle's random integers are small, so this spreads them over the whole of a byte.
Value spread(Value x, DType dtype) {
  if (is_float(dtype)) return convert(x, dtype);
  return convert(convert(x * 1000, DType::i32), dtype);
}

// The primitive itself, whose operands stay as narrow as they are.
Value convolved(Builder& b, DType pixels, DType weights, const Window& window, int64_t groups,
                int64_t channels = 1, int64_t filters = 1) {
  const Value image = spread(input(b, {2, 6, n, groups * channels}), pixels);
  const Value filter =
      spread(weight(b, {groups, window.extent[0] * window.extent[1] * channels, filters}), weights);
  const Shape shape = {2, slide_of(window, 0).positions(6), slide_of(window, 1).positions(n),
                       groups * filters};
  return b.add(Conv{window, groups}, {image, filter}, {DType::f32, shape});
}

TEST(Kernels, DepthwiseOfNarrowTypes) {
  using enum DType;
  const Window small = {.extent = {3, 3}, .padding = {1, 1}};
  const Window tall = {.extent = {6, 3}, .stride = {1, 2}, .padding = {2, 1}};
  std::vector<Case> cases;
  for (const auto& [pixels, weights, window] :
       {std::tuple{u8, i8, small}, {i8, i8, tall}, {u8, u8, tall}, {bf16, bf16, small}, {f16, i8, tall}}) {
    add_case(cases, fmt::format("{} by {}", pixels, weights),
             [pixels = pixels, weights = weights, window = window](Builder& b) -> Values {
               return {convolved(b, pixels, weights, window, 19)};
             },
             {1, 7, 23});
  }
  expect_agreement_everywhere(cases);
}

TEST(Kernels, DepthwiseKernelTakesNarrowGroups) {
  std::vector<Case> cases;
  for (const auto& [channels, filters, dtype] :
       {std::tuple{4, 4, DType::f32}, {8, 8, DType::bf16}, {1, 2, DType::f16}, {3, 4, DType::f32}}) {
    add_case(
        cases, fmt::format("{} to {}", channels, filters),
        [channels = channels, filters = filters, dtype = dtype](Builder& b) -> Values {
          return {convolved(b, dtype, dtype, {.extent = {2, 3}, .padding = {1, 1}}, 9, channels, filters)};
        },
        {1, 16});
  }
  expect_agreement_everywhere(cases);
}

TEST(Kernels, DepthwiseOverDenseSequencesTransposesNothing) {
  std::vector<Case> cases;
  add_case(cases, "causal",
           [](Builder& b) -> Values {
             return {convolve({input(b, {2, 5, n}),
                               weight(b, {5, 1, 4}),
                               weight(b, {5}),
                               {{.extent = 4, .dilation = 2, .padding = 6}},
                               5})};
           },
           {1, 37});
  for (const Node& node : lowered(cases[0].graph).nodes) EXPECT_FALSE(node.is<Conv>());
  expect_agreement(cases, {});
}

}  // namespace depthwise_tests
}  // namespace wootz::test
