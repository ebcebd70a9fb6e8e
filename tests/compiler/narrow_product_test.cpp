// Products of bfloat16 pairs and of 8-bit codes.

#include <gtest/gtest.h>

#include <random>

#include "compiler/differential.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/pairs.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/quantized.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::test {
namespace narrow_product_tests {

using namespace ops;

const Size n = Size::symbol("n", {0, 1000});

template <class T>
Array array_of(DType dtype, std::vector<int64_t> shape, const std::vector<T>& values) {
  const Array array = Array::allocate(dtype, std::move(shape));
  std::ranges::copy(values, array.mutable_elements<T>().begin());
  return array;
}

// Of the whole range of int8 or uint8.
Array random_bytes(DType dtype, std::vector<int64_t> shape) {
  static std::mt19937 random(2);
  const Array array = Array::allocate(dtype, std::move(shape));
  std::ranges::generate(array.mutable_elements<uint8_t>(), [] { return static_cast<uint8_t>(random()); });
  return array;
}

Value quantized(Value image, const Array& codes, int64_t zero_point, const Window& window = {},
                int64_t groups = 1) {
  const QuantizedWeights weights =
      pack_quantized(codes, groups, image.dtype() == DType::u8 ? Activations::codes : Activations::floats,
                     window.extent[0] * window.extent[1]);
  const Value panels = image.builder().constant("weight", weights.panels);
  const Value sums = image.rank() == 2 ? quantized_linear(image, panels, weights.layout, zero_point)
                                       : quantized_conv(image, panels, weights.layout, zero_point, window);
  return image.dtype() == DType::u8 ? sums : sums * float_sum_unit;
}

Value codes_input(Builder& b, Shape shape) {
  return convert(input(b, std::move(shape)) * 127.9 + 128, DType::u8);
}

// What the interpreter and each target give for one input. Nearly every target has its own dot product.
void expect_sums(const Array& x, const std::function<Value(Value)>& build,
                 const std::vector<float>& expected) {
  Builder b;
  b.output("sums", build(b.input("x", type_of(x))));
  const Module module{{std::move(b).finish()}};
  const auto values = [](const std::vector<Array>& outputs) {
    const std::span<const float> sums = outputs[0].elements<float>();
    return std::vector(sums.begin(), sums.end());
  };
  EXPECT_EQ(values(interpret(module.entries[0], {x})), expected);
  for (const Variant& variant : variants_of(module, {.targets = runnable_targets()}))
    EXPECT_EQ(values(runtime::Context(variant.model).run(0, {x})), expected) << variant.name;
}

TEST(QuantizedProduct, PadsWithTheZeroPoint) {
  const Array ones = array_of<int8_t>(DType::i8, {1, 3}, {1, 1, 1});
  expect_sums(array_of<uint8_t>(DType::u8, {1, 1, 3, 1}, {101, 102, 103}),
              [&](Value x) { return quantized(x, ones, 100, {.extent = {1, 3}, .padding = {0, 1}}); },
              {3, 6, 5});
}

TEST(QuantizedProduct, DoesNotSaturate) {
  const Array weights = array_of<int8_t>(DType::i8, {2, 2}, {120, 120, -128, -128});
  expect_sums(array_of<uint8_t>(DType::u8, {2, 2}, {250, 250, 255, 255}),
              [&](Value x) { return quantized(x, weights, 0); }, {60000, -64000, 61200, -65280});
}

TEST(QuantizedProduct, RoundsTiesToEven) {
  // The scale is 1, and each weight picks out one code.
  const Array picks = array_of<int8_t>(DType::i8, {3, 4}, {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1});
  expect_sums(array_of<float>(DType::f32, {1, 4}, {-127, 0.5, 1.5, -2.5}),
              [&](Value x) { return quantized(x, picks, 128); }, {0, 2, -2});
}

TEST(QuantizedProduct, OfCodesIsTheConvolutionOfTheirValues) {
  const Window window = {.extent = {3, 2}, .stride = {2, 1}, .dilation = {1, 2}, .padding = {1, 2}};
  const Array codes = random_bytes(DType::i8, {38, 3 * 2 * 5});
  const Array image = random_bytes(DType::u8, {2, 7, 6, 10});
  Builder b;
  const Value values = permute(convert(b.constant("x", image), DType::f32) + -77, {0, 3, 1, 2});
  const Value filters =
      permute(reshape(convert(b.constant("w", codes), DType::f32), {38, 3, 2, 5}), {0, 3, 1, 2});
  b.output("sums", permute(conv2d(values, filters, {}, window, 2), {0, 2, 3, 1}));
  const Array sums = interpret(std::move(b).finish(), {})[0];
  const std::span<const float> expected = sums.elements<float>();
  expect_sums(image, [&](Value x) { return quantized(x, codes, 77, window, 2); },
              {expected.begin(), expected.end()});
}

TEST(Kernels, QuantizedProducts) {
  std::vector<Case> cases;
  // Every tile shape, a short last block, several blocks of depth, and several tasks down and across.
  add_case(cases, "rounded as it runs",
           [](Builder& b) -> Values {
             const Value sums = quantized(input(b, {n, 3301}), random_bytes(DType::i8, {83, 3301}), 128);
             return {gelu(sums * 1e-3 + weight(b, {83})) + input(b, {n, 83})};
           },
           {0, 1, 2, 3, 4, 5, 6, 13, 131});
  add_case(cases, "never negative, in 16 bits and transposed",
           [](Builder& b) -> Values {
             const Value x = transpose(relu(input(b, {70, n}, DType::bf16)), 0, 1);
             return {quantized(x, random_bytes(DType::i8, {131, 70}), 0) * 1e-2};
           },
           {1, 100});
  add_case(cases, "codes in two blocks",
           [](Builder& b) -> Values {
             return {quantized(codes_input(b, {n, 3101}), random_bytes(DType::i8, {35, 3101}), 131) * 1e-5};
           },
           {1, 7});
  add_case(
      cases, "windows",
      [](Builder& b) -> Values {
        const Window plain = {.extent = {3, 3}, .padding = {1, 1}};
        const Window odd = {.extent = {2, 3}, .stride = {2, 3}, .dilation = {2, 1}, .padding = {0, 2}};
        return {
            quantized(input(b, {2, 5, n + 3, 60}), random_bytes(DType::i8, {70, 540}), 128, plain) * 1e-2,
            quantized(input(b, {1, n + 3, 9, 21}), random_bytes(DType::i8, {27, 42}), 128, odd, 3) * 1e-2,
            quantized(codes_input(b, {2, n + 3, 8, 3}), random_bytes(DType::i8, {20, 27}), 9, plain) * 1e-4,
            quantized(codes_input(b, {1, 7, n + 3, 40}), random_bytes(DType::i8, {17, 40}), 0,
                      {.stride = {2, 2}}) *
                1e-4};
      },
      {0, 9});
  // Tasks start within a line, and go on into other lines and images.
  add_case(cases, "windows whose pixels are rounded once",
           [](Builder& b) -> Values {
             const Window plain = {.extent = {3, 3}, .padding = {1, 1}};
             const Window strided = {.extent = {3, 2}, .stride = {2, 2}, .padding = {1, 0}};
             const Window flat = {.extent = {1, 3}, .stride = {1, 2}, .padding = {0, 2}};
             const auto sums = [&](Shape shape, DType dtype, int64_t depth, const Window& window,
                                   int64_t groups) {
               const Value image = input(b, std::move(shape), dtype);
               return quantized(image, random_bytes(DType::i8, {70, depth}), 128, window, groups) * 1e-2;
             };
             return {sums({3, 3, n + 1, 128}, DType::bf16, 1152, plain, 1),
                     sums({2, n + 1, 7, 512}, DType::f32, 1536, strided, 2),
                     sums({3, 2, n + 1, 80}, DType::f32, 240, flat, 1)};
           },
           {0, 6, 22});
  expect_agreement_everywhere(cases);
}

// Of operands that stay as they are. The sums stay float32, so that no rounding hides an error.
Value product_of(Value left, Value right) {
  Shape shape = left.shape();
  shape.back() = right.extent(-1);
  return left.builder().add(Matmul{}, {left, right}, {DType::f32, shape});
}

Value convolution_of(Value image, int64_t filters, int64_t groups) {
  const Window window = {.extent = {3, 2}, .dilation = {1, 2}, .padding = {1, 1}};
  const int64_t depth = image.extent(3).value() / groups * 6;
  return image.builder().add(Conv{window, groups},
                             {image, weight(image.builder(), {groups, depth, filters / groups}, DType::bf16)},
                             {DType::f32, {image.extent(0), image.extent(1), image.extent(2), filters}});
}

TEST(Kernels, ProductsOfPairs) {
  constexpr DType bf16 = DType::bf16;
  std::vector<Case> cases;
  add_case(cases, "deep",
           [](Builder& b) -> Values {
             return {product_of(input(b, {n, 1602}, bf16), weight(b, {1602, 83}, bf16))};
           },
           {0, 1, 2, 3, 4, 5, 6, 13, 131});
  add_case(cases, "rows that are not whole pairs in memory",
           [](Builder& b) -> Values {
             return {product_of(slice(input(b, {n, 41}, bf16), 1, 1, 38), weight(b, {38, 21}, bf16)),
                     product_of(transpose(input(b, {2, 10, n}, bf16), 1, 2), weight(b, {2, 10, 19}, bf16))};
           },
           {1, 9});
  add_case(cases, "convolutions", [](Builder& b) -> Values {
    return {convolution_of(input(b, {2, 6, 11, 20}, bf16), 38, 2),
            convolution_of(input(b, {1, 5, 7, 3}, bf16), 20, 1),
            convolution_of(slice(input(b, {1, 5, 7, 9}, bf16), 3, 1, 8), 20, 1)};
  });
  for (const Case& tested : cases) {
    for (const Node& node : lowered(tested.graph).nodes)
      EXPECT_EQ(is_paired(node), node.is<Matmul>() || node.is<Conv>()) << tested.graph.name;
  }
  expect_agreement_everywhere(cases);
}

TEST(Kernels, WidensWeightsOf8Bits) {
  std::vector<Case> cases;
  add_case(
      cases, "int8",
      [](Builder& b) -> Values {
        return {product_of(input(b, {n, 811}), b.constant("weight", random_bytes(DType::i8, {811, 83}))) *
                1e-2};
      },
      {1, 5, 19});
  expect_agreement_everywhere(cases);
}

}  // namespace narrow_product_tests
}  // namespace wootz::test
