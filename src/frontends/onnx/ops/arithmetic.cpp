#include "compiler/ops/arithmetic.hpp"

#include <cmath>
#include <limits>

#include "compiler/ir/access.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/log_of_sum.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

namespace wootz::onnx {
namespace {

using ir::ScalarOp;
using ops::Value;

// Exporters write a linear layer as MatMul and Add. Passes look for the bias before the reshape that gives
// the product's rows their axes back, which is where ops::linear puts it.
ops::OptionalValue add_as_bias(Value x, Value bias) {
  if (!x.node().is<ir::View>() || x.rank() == 0 || bias.shape() != ir::Shape{x.extent(-1)})
    return std::nullopt;
  const Value rows = x.operand(0);
  const Value product = rows.node().is(ScalarOp::convert) ? rows.operand(0) : rows;
  if (!product.node().is<ir::Matmul>() || rows.rank() != 2 || rows.extent(1) != x.extent(-1) ||
      !ir::is_reshape(x.node(), rows.node()))
    return std::nullopt;
  return ops::reshape(rows + bias, x.shape());
}

Results lower_add(OnnxCall& c) {
  for (const int first : {0, 1}) {
    if (const ops::OptionalValue sum = add_as_bias(c.value(first), c.value(1 - first))) return *sum;
  }
  return binary_primitive<ScalarOp::add>(c);
}

// What was reshaped, or converted between float32 and 16 bits, to give `x`.
Value before_reshapes_and_rounding(Value x) {
  const auto is_rounding = [&] {
    return x.node().is(ScalarOp::convert) &&
           ops::wide_dtype(x.dtype()) == ops::wide_dtype(x.operand(0).dtype());
  };
  while (is_rounding() || (x.node().is<ir::View>() && ir::is_reshape(x.node(), x.operand(0).node())))
    x = x.operand(0);
  return x;
}

// A LogSoftmax that is written out, as the logarithm of a sum of exponentials, is as accurate as the
// operator.
Results lower_log(OnnxCall& c) {
  const Value x = float_input(c);
  const Value sum = before_reshapes_and_rounding(x);
  if (const auto* reduce = sum.node().as<ir::Reduce>(); reduce != nullptr && reduce->op == ScalarOp::add) {
    const Value terms = sum.operand(0);
    const Value unpermuted = terms.node().is<ir::View>() ? terms.operand(0) : terms;
    if (before_reshapes_and_rounding(unpermuted).node().is(ScalarOp::exp))
      return in_input_type(c, reshape(log_of_sum(terms, ops::last_axes(reduce->axes), false), x.shape()));
  }
  return in_input_type(c, log(x));
}

Results lower_mod(OnnxCall& c) {
  if (c.flag("fmod")) return binary_primitive<ScalarOp::fmod>(c);
  const auto [a, b] = widened_pair(c);
  const Value rest = ops::remainder(a, b);
  if (!is_float(rest.dtype())) return rest;
  return in_input_type(c, select(equals(rest, 0), ops::copy_sign(rest, b), rest));
}

// The exponent may have any type, and the result has that of the base.
Results lower_pow(OnnxCall& c) {
  const std::optional<double> literal = fill_value(c.value(1));
  const std::vector<Value> both = c.broadcaster().together({widen(c.value(0)), widen(c.value(1))});
  const Value base = both[0];
  const Value exponent = both[1];
  if (is_float(base.dtype())) {
    if (const ops::OptionalValue simple = literal ? ops::simple_power(base, *literal) : std::nullopt)
      return in_input_type(c, *simple);
    // float32 would round a large odd exponent to an even one.
    const DType dtype = exponent.dtype() == base.dtype() ? base.dtype() : DType::f64;
    return in_input_type(c, pow(convert(base, dtype), convert(exponent, dtype)));
  }
  if (literal && *literal >= 0 && *literal < 64 && *literal == std::trunc(*literal))
    return ops::multiplied_out(base, static_cast<uint64_t>(*literal));
  const Value exact = ops::integer_power(convert(base, DType::i64), convert(exponent, DType::i64));
  if (!is_float(exponent.dtype())) return in_input_type(c, exact);
  const Value real = pow(convert(base, DType::f64), convert(exponent, DType::f64));
  return in_input_type(c, select(equals(exponent, trunc(exponent)), exact, convert(real, DType::i64)));
}

Value fold_inputs(OnnxCall& c, ScalarOp op) {
  const std::vector<Value> values = c.broadcaster().together(widened_inputs(c));
  Value total = values[0];
  for (const Value value : std::span(values).subspan(1)) total = ops::pointwise(op, {total, value});
  return total;
}

template <ScalarOp op>
Results lower_variadic(OnnxCall& c) {
  return in_input_type(c, fold_inputs(c, op));
}

Results lower_clip(OnnxCall& c) {
  Value x = widen(c.value(0));
  if (c.opset() < 11) {
    constexpr float largest = std::numeric_limits<float>::max();
    return in_input_type(c, ops::clamp(x, c.real("min", -largest), c.real("max", largest)));
  }
  if (c.has(1)) x = maximum(x, widen(only_element_of(input_typed_as(c, 1))));
  if (c.has(2)) x = minimum(x, widen(only_element_of(input_typed_as(c, 2))));
  return in_input_type(c, x);
}

Results lower_sign(OnnxCall& c) {
  const Value x = c.value(0);
  return is_float(x.dtype()) ? select(is_nan(x), x, ops::sign(x)) : ops::sign(x);
}

constexpr Lowering arithmetic_table[] = {
    {"Neg", unary_primitive<ScalarOp::neg>},
    {"Abs", unary_primitive<ScalarOp::abs>},
    {"Floor", unary_primitive<ScalarOp::floor>},
    {"Ceil", unary_primitive<ScalarOp::ceil>},
    {"Round", unary_primitive<ScalarOp::round>},
    {"Sign", lower_sign},
    {"Reciprocal", map_floats<ops::reciprocal>},
    {"Sqrt", map_floats<ops::sqrt>},
    {"Exp", map_floats<ops::exp>},
    {"Expm1", map_floats<ops::expm1>},
    {"Log", lower_log},
    {"Log1p", map_floats<ops::log1p>},
    {"Erf", map_floats<ops::erf>},
    {"Sin", map_floats<ops::sin>},
    {"Cos", map_floats<ops::cos>},
    {"Tan", map_floats<ops::tan>},
    {"Asin", map_floats<ops::asin>},
    {"Acos", map_floats<ops::acos>},
    {"Atan", map_floats<ops::atan>},
    {"Sinh", map_floats<ops::sinh>},
    {"Cosh", map_floats<ops::cosh>},
    {"Tanh", map_floats<ops::tanh>},
    {"Asinh", map_floats<ops::asinh>},
    {"Acosh", map_floats<ops::acosh>},
    {"Atanh", map_floats<ops::atanh>},

    {"Add", lower_add},
    {"Sub", binary_primitive<ScalarOp::sub>},
    {"Mul", binary_primitive<ScalarOp::mul>},
    {"Div", binary_primitive<ScalarOp::div>},
    {"Mod", lower_mod},
    {"Pow", lower_pow},
    {"Clip", lower_clip},
    {"Min", lower_variadic<ScalarOp::min>},
    {"Max", lower_variadic<ScalarOp::max>},
    {"Sum", lower_variadic<ScalarOp::add>},
    {"Mean", [](OnnxCall& c) { return in_input_type(c, fold_inputs(c, ScalarOp::add) / c.input_count()); }},
};

}  // namespace

std::span<const Lowering> arithmetic_lowerings() { return arithmetic_table; }

}  // namespace wootz::onnx
