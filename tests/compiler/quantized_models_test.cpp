// Products of dequantised codes, against the interpreter's result for the graph as it was written.

#include <gtest/gtest.h>

#include <random>

#include "compiler/differential.hpp"
#include "compiler/ops/affine_quantization.hpp"

namespace wootz::test {
namespace quantized_models_tests {

using namespace ops;

class RandomCodes {
 public:
  RandomCodes(Builder& builder, uint32_t seed) : builder_(builder), random_(seed) {}

  int64_t one_of(std::initializer_list<int64_t> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // `parameters` is the shape of the scales and the zero points.
  Value weights(const std::vector<int64_t>& shape, const std::vector<int64_t>& parameters) {
    const DType dtype = one_of({0, 1}) == 0 ? DType::i8 : DType::u8;
    const int64_t count = one_of({16, 200, 256});
    const int64_t middle = dtype == DType::i8 ? 0 : 128;
    const Value codes = bytes(dtype, shape, middle - count / 2, count);
    OptionalValue zero_point;
    if (dtype == DType::u8 || one_of({0, 1}) == 0)
      zero_point = convert(bytes(dtype, parameters, middle, one_of({1, 5})), DType::f32);
    return dequantize(codes, zero_point, weight(builder_, parameters) * (1.0 / count));
  }

  // Floats, or codes whose zero point is absent, a constant, or an input with a scale for each row.
  Value activations(const Shape& shape) {
    const Value x = input(builder_, shape);
    const int64_t kind = one_of({0, 1, 2, 3});
    if (kind == 0) return x;
    const DType dtype = one_of({0, 1}) == 0 ? DType::i8 : DType::u8;
    const int64_t lowest = dtype == DType::i8 ? -128 : 0;
    const Value codes = quantize(x * 256, {}, like(x, lowest), like(x, lowest + 255), dtype);
    Shape rows(shape.size(), 1);
    rows[0] = shape[0];
    OptionalValue zero_point;
    if (kind == 2) zero_point = convert(bytes(dtype, {}, lowest + one_of({0, 77, 128}), 1), DType::f32);
    if (kind == 3) zero_point = convert(input(builder_, rows, dtype), DType::f32);
    return dequantize(codes, zero_point, (kind == 3 ? input(builder_, rows) : weight(builder_, {})) / 256);
  }

 private:
  Value bytes(DType dtype, std::vector<int64_t> shape, int64_t lowest, int64_t count) {
    const Array array = Array::allocate(dtype, std::move(shape));
    for (uint8_t& code : array.mutable_elements<uint8_t>())
      code = static_cast<uint8_t>(lowest + random_() % count);
    return builder_.constant("codes", array);
  }

  Builder& builder_;
  std::mt19937 random_;
};

TEST(QuantizedModels, RandomLinearLayers) {
  std::vector<Case> cases;
  for (uint32_t seed = 0; seed < 24; ++seed) {
    add_case(cases, fmt::format("seed {}", seed),
             [&](Builder& b) -> Values {
               RandomCodes codes(b, seed);
               const int64_t outputs = codes.one_of({1, 19, 70});
               const int64_t groups = codes.one_of({1, 1, 3});
               const int64_t length = codes.one_of({5, 24, 160});
               const Value weights =
                   codes.weights({outputs, groups, length}, {codes.one_of({1, outputs}), groups, 1});
               const Value x = codes.activations({Size::symbol("n", {0, 100}), groups * length});
               return {linear(x, reshape(weights, {outputs, groups * length}), {})};
             },
             {0, 1, 13});
  }
  expect_agreement(cases, {});
}

TEST(QuantizedModels, RandomConvolutions) {
  std::vector<Case> cases;
  for (uint32_t seed = 0; seed < 24; ++seed) {
    add_case(cases, fmt::format("seed {}", seed), [&](Builder& b) -> Values {
      RandomCodes codes(b, seed);
      constexpr int64_t channels = 18;
      const int64_t groups = codes.one_of({1, 2, channels});
      const int64_t side = codes.one_of({1, 3, 3});
      const Window window{{side, side}, {1, codes.one_of({1, 2})}, {1, 1}, {codes.one_of({0, 1, 1}), 0}};
      const Value weights =
          codes.weights({channels, channels / groups, side, side}, {codes.one_of({1, channels}), 1, 1, 1});
      return {conv2d(codes.activations({2, channels, 5, 7}), weights, {}, window, groups)};
    });
  }
  expect_agreement(cases, {});
}

}  // namespace quantized_models_tests
}  // namespace wootz::test
