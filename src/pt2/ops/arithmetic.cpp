#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "pt2/lowering.hpp"

namespace wootz::pt2 {
namespace {

using ir::pointwise;
using ir::Value;
using Op = ir::ScalarOp;

DType widened(DType dtype) { return is_half(dtype) ? DType::f32 : dtype; }

// An in-place operation computes as its functional form does, and only then narrows to the dtype of `self`.
DType common_dtype(Call& c) {
  return c.in_place() ? c.promoted({"self", "other", "exponent", "min", "max", "tensor1", "tensor2"})
                      : c.dtype();
}

// In the dtype that the operation computes in.
Value operand(Call& c, Call::Name name) { return ir::widen(c.value_as(name, common_dtype(c))); }
Value result(Call& c, Value value) { return ir::convert(value, common_dtype(c)); }

// PyTorch multiplies and divides 16-bit floats by a lone number without rounding that number first.
Value factor(Call& c, Call::Name name) {
  const bool lone =
      c.argument(name).kind != Argument::Kind::tensor || ir::product(c.tensor(name).shape()) == 1;
  return lone ? c.value_as(name, widened(common_dtype(c))) : operand(c, name);
}

Value times(Call& c, Value x, Call::Name coefficient) {
  return !c.has(coefficient) || c.literal(coefficient) == 1 ? x : x * operand(c, coefficient);
}

Value reciprocal(Value x) { return ir::like(x, 1) / x; }
Value is_nan(Value x) { return pointwise(Op::ne, {x, x}); }
Value equals(Value x, double value) { return pointwise(Op::eq, {x, ir::like(x, value)}); }

template <Value (*function)(Value)>
Results map(Call& c) {
  return result(c, function(operand(c, "self")));
}

template <Op op>
Value primitive(Value x) {
  return pointwise(op, {x});
}

template <Op op>
Value rounded(Value x) {
  return is_float(x.dtype()) ? primitive<op>(x) : x;
}

Value rsqrt(Value x) { return reciprocal(primitive<Op::sqrt>(x)); }
Value square(Value x) { return x * x; }
Value log2(Value x) { return primitive<Op::log>(x) / ir::like(x, std::numbers::ln2); }
Value log10(Value x) { return primitive<Op::log>(x) / ir::like(x, std::numbers::ln10); }
Value exp2(Value x) { return pointwise(Op::pow, {ir::like(x, 2), x}); }
Value tan(Value x) { return primitive<Op::sin>(x) / primitive<Op::cos>(x); }

Value sign(Value x) {
  if (x.dtype() == DType::boolean) return x;
  const auto below = [&](Value a, Value b) { return ir::convert(pointwise(Op::lt, {a, b}), x.dtype()); };
  return below(ir::like(x, 0), x) - below(x, ir::like(x, 0));
}

template <Op op>
Results binary(Call& c) {
  return result(c, pointwise(op, {operand(c, "self"), operand(c, "other")}));
}

Results add(Call& c) {
  // Not for floats, where -0 + 0 is 0.
  if (!is_float(common_dtype(c)) && !c.has("alpha") && c.literal("other") == 0) return operand(c, "self");
  return result(c, operand(c, "self") + times(c, operand(c, "other"), "alpha"));
}

Results multiply(Call& c) {
  const Value x = operand(c, "self");
  return result(c, c.literal("other") == 1 ? x : x * factor(c, "other"));
}

Value quotient(Call& c, const std::string& rounding) {
  const Value x = operand(c, "self");
  if (rounding.empty()) return c.literal("other") == 1 ? x : x / factor(c, "other");
  if (rounding == "floor") return ir::floor_divide(x, factor(c, "other"));
  require(rounding == "trunc", "rounding_mode='{}' is not supported", escaped(rounding));
  return rounded<Op::trunc>(x / factor(c, "other"));
}

Value multiplied_out(Value base, uint64_t exponent) {
  if (exponent <= 1) return exponent == 0 ? ir::like(base, 1) : base;
  const Value even = square(multiplied_out(base, exponent / 2));
  return exponent % 2 == 0 ? even : even * base;
}

// The special exponents are PyTorch's own, which differ from pow() at -0 and -inf.
Value power(Call& c) {
  const Value base = operand(c, "self");
  const double exponent = c.literal("exponent").value_or(NAN);
  if (!is_float(base.dtype())) {
    require(exponent >= 0, "a power of integers is supported only with a fixed `exponent` of 0 or more");
    return multiplied_out(base, c.integer("exponent"));
  }
  if (exponent == 0.5) return primitive<Op::sqrt>(base);
  if (exponent == -0.5) return rsqrt(base);
  if (exponent != std::trunc(exponent) || exponent < -2 || exponent > 4) {
    return pointwise(Op::pow, {base, operand(c, "exponent")});
  }
  const Value product = multiplied_out(base, static_cast<uint64_t>(std::abs(exponent)));
  return exponent < 0 ? reciprocal(product) : product;
}

Results clamp(Call& c) {
  Value x = operand(c, "self");
  if (c.has("min")) x = pointwise(Op::max, {x, operand(c, "min")});
  if (c.has("max")) x = pointwise(Op::min, {x, operand(c, "max")});
  return result(c, x);
}

// From the nearer end, so that both ends are exact.
Results lerp(Call& c) {
  const Value start = operand(c, "self");
  const Value end = operand(c, "end");
  const Value weight = factor(c, "weight");
  const Value near_start = pointwise(Op::lt, {primitive<Op::abs>(weight), ir::like(weight, 0.5)});
  const Value span = end - start;
  return result(c, ir::select(near_start, start + weight * span, end + (weight + -1) * span));
}

Results nan_to_num(Call& c) {
  const Value x = c.value("self");
  if (!is_float(x.dtype())) return x;
  double largest = x.dtype() == DType::f64 ? DBL_MAX : FLT_MAX;
  if (is_half(x.dtype())) largest = x.dtype() == DType::f16 ? 0x1.ffcp15 : 0x1.fep127;
  Value y = ir::select(is_nan(x), ir::like(x, c.real("nan", 0)), x);
  y = ir::select(equals(x, INFINITY), ir::like(x, c.real("posinf", largest)), y);
  return ir::select(equals(x, -INFINITY), ir::like(x, c.real("neginf", -largest)), y);
}

template <Op op, bool swapped = false>
Results compare(Call& c) {
  const DType dtype = c.promoted({"self", "other"});
  const Value a = c.value_as("self", dtype);
  const Value b = c.value_as("other", dtype);
  return swapped ? pointwise(op, {b, a}) : pointwise(op, {a, b});
}

template <Op op>
Results logical(Call& c) {
  return pointwise(op, {c.value_as("self", DType::boolean), c.value_as("other", DType::boolean)});
}

// Compares the magnitude with infinity. Integers are all finite.
template <Op op>
Results classify(Call& c) {
  const Value x = c.value("self");
  if (!is_float(x.dtype()))
    return c.builder().fill_integer({DType::boolean, x.shape()}, op == Op::lt ? 1 : 0);
  return pointwise(op, {primitive<Op::abs>(x), ir::like(x, INFINITY)});
}

constexpr Lowering table[] = {
    {"neg negative", map<primitive<Op::neg>>},
    {"abs absolute", map<primitive<Op::abs>>},
    {"sqrt", map<primitive<Op::sqrt>>},
    {"exp", map<primitive<Op::exp>>},
    {"expm1", map<primitive<Op::expm1>>},
    {"log", map<primitive<Op::log>>},
    {"log1p", map<primitive<Op::log1p>>},
    {"erf", map<primitive<Op::erf>>},
    {"tanh", map<primitive<Op::tanh>>},
    {"sin", map<primitive<Op::sin>>},
    {"cos", map<primitive<Op::cos>>},
    {"bitwise_not", map<primitive<Op::bit_not>>},
    {"floor", map<rounded<Op::floor>>},
    {"ceil", map<rounded<Op::ceil>>},
    {"round", map<rounded<Op::round>>},
    {"trunc", map<rounded<Op::trunc>>},
    {"reciprocal", map<reciprocal>},
    {"rsqrt", map<rsqrt>},
    {"square", map<square>},
    {"log2", map<log2>},
    {"log10", map<log10>},
    {"exp2", map<exp2>},
    {"tan", map<tan>},
    {"sign", map<sign>},

    {"add", add},
    {"sub subtract",
     [](Call& c) { return result(c, operand(c, "self") - times(c, operand(c, "other"), "alpha")); }},
    {"rsub", [](Call& c) { return result(c, operand(c, "other") - times(c, operand(c, "self"), "alpha")); }},
    {"mul multiply", multiply},
    {"div divide true_divide", [](Call& c) { return result(c, quotient(c, c.text("rounding_mode", ""))); }},
    {"floor_divide", [](Call& c) { return result(c, quotient(c, "floor")); }},
    {"remainder", [](Call& c) { return result(c, ir::remainder(operand(c, "self"), operand(c, "other"))); }},
    {"fmod", binary<Op::fmod>},
    {"pow", [](Call& c) { return result(c, power(c)); }},
    {"minimum min.other", binary<Op::min>},
    {"maximum max.other", binary<Op::max>},
    {"clamp clip clamp_min clamp_max", clamp},
    {"lerp", lerp},
    {"addcmul",
     [](Call& c) {
       return result(c,
                     operand(c, "self") + times(c, operand(c, "tensor1"), "value") * operand(c, "tensor2"));
     }},
    {"addcdiv",
     [](Call& c) {
       return result(c,
                     operand(c, "self") + times(c, operand(c, "tensor1"), "value") / operand(c, "tensor2"));
     }},
    {"nan_to_num", nan_to_num},

    {"bitwise_and __and__", binary<Op::bit_and>},
    {"bitwise_or __or__", binary<Op::bit_or>},
    {"bitwise_xor __xor__", binary<Op::bit_xor>},
    {"logical_and", logical<Op::bit_and>},
    {"logical_or", logical<Op::bit_or>},
    {"logical_xor", logical<Op::bit_xor>},
    {"logical_not", [](Call& c) { return primitive<Op::bit_not>(c.value_as("self", DType::boolean)); }},
    {"eq", compare<Op::eq>},
    {"ne not_equal", compare<Op::ne>},
    {"lt less", compare<Op::lt>},
    {"le less_equal", compare<Op::le>},
    {"gt greater", compare<Op::lt, true>},
    {"ge greater_equal", compare<Op::le, true>},
    {"isnan", [](Call& c) { return is_nan(c.value("self")); }},
    {"isinf", classify<Op::eq>},
    {"isfinite", classify<Op::lt>},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther",
     [](Call& c) {
       return ir::select(c.value_as("condition", DType::boolean), c.value_as("self", c.dtype()),
                         c.value_as("other", c.dtype()));
     }},
    {"masked_fill",
     [](Call& c) { return ir::select(c.value("mask"), c.value_as("value", c.dtype()), c.value("self")); }},
};

}  // namespace

std::span<const Lowering> arithmetic_lowerings() { return table; }

}  // namespace wootz::pt2
