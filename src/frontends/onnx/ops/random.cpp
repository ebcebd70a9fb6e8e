#include "compiler/ops/random.hpp"

#include <algorithm>
#include <bit>

#include "compiler/ir/interpreter.hpp"
#include "frontends/onnx/lowering.hpp"

namespace wootz::onnx {
namespace {

using ops::Value;

// Dropout's seed is an integer, and the others' a float. Nodes with one seed still draw different numbers.
ops::Draw draw_of_node(OnnxCall& c, const ir::Shape& shape) {
  const int64_t seed =
      c.node().op_type == "Dropout" ? c.integer("seed", 0) : std::bit_cast<int64_t>(c.real("seed", 0));
  return ops::draw(c.builder(), shape, seed);
}

// From the attributes, or like the input.
ir::Type drawn_type(OnnxCall& c) {
  if (c.node().op_type.ends_with("Like"))
    return {c.native_dtype("dtype", c.tensor(0).type), c.tensor(0).value.shape()};
  c.attribute("shape");
  const std::vector<int64_t> shape = c.integers("shape");
  require(std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; }),
          "its shape has a negative size");
  return {c.native_dtype("dtype", ElementType::float32), {shape.begin(), shape.end()}};
}

Results lower_random_uniform(OnnxCall& c) {
  const auto [dtype, shape] = drawn_type(c);
  return uniform(draw_of_node(c, shape), dtype, c.real("low", 0), c.real("high", 1));
}

Results lower_random_normal(OnnxCall& c) {
  const auto [dtype, shape] = drawn_type(c);
  const Value x = standard_normal(draw_of_node(c, shape), ops::wide_dtype(dtype));
  return convert(x * c.real("scale", 1) + c.real("mean", 0), dtype);
}

Results lower_bernoulli(OnnxCall& c) {
  const Value p = c.value(0);
  return convert(bernoulli_trials(draw_of_node(c, p.shape()), p), c.native_dtype("dtype", c.tensor(0).type));
}

// Its input holds the logarithms of weights.
Results lower_multinomial(OnnxCall& c) {
  const Value logits = convert(c.value(0), DType::f64);
  const int64_t count = c.integer("sample_size", 1);
  require(logits.rank() == 2, "its input must have 2 axes, not {}", logits.rank());
  require(count >= 0, "sample_size={} is negative", count);
  const Value weights = exp(logits - reduce(ir::ScalarOp::max, logits, {1}, true));
  return convert(sample_with_replacement(draw_of_node(c, {logits.extent(0), count}), weights),
                 c.native_dtype("dtype", ElementType::int32));
}

// Before opset 12 it is for inference only. Where it is known to drop nothing, the model needs no generator.
Results lower_dropout(OnnxCall& c) {
  const Value x = c.value(0);
  c.ignore({"ratio", "seed"});
  c.ignore(1);
  const auto is_off = [&](int input) {
    const std::optional<Array> known =
        c.known().constant(convert(reshape(c.value(input), {}), DType::boolean));
    return known && ir::first_element(*known).integer == 0;
  };
  if (!c.has(2) || is_off(2) || (c.has(1) && is_off(1)))
    return std::vector{x,
                       c.builder().fill_integer({c.opset() < 10 ? x.dtype() : DType::boolean, x.shape()}, 1)};
  const Value ratio = c.has(1) ? reshape(c.value(1), {}) : c.builder().fill({DType::f32}, 0.5);
  const auto [result, kept] =
      dropout(draw_of_node(c, x.shape()), x, select(reshape(c.value(2), {}), ratio, 0));
  return std::vector{result, kept};
}

constexpr Lowering random_table[] = {
    {"RandomUniform RandomUniformLike", lower_random_uniform},
    {"RandomNormal RandomNormalLike", lower_random_normal},
    {"Bernoulli", lower_bernoulli},
    {"Multinomial", lower_multinomial},
    {"Dropout", lower_dropout},
};

}  // namespace

std::span<const Lowering> random_lowerings() { return random_table; }

}  // namespace wootz::onnx
