#include <algorithm>
#include <cmath>

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/formula.hpp"
#include "frontends/pt2/ops/operand.hpp"
#include "frontends/pt2/ops/scalar.hpp"

namespace wootz::pt2 {
namespace {

using ops::pointwise;
using ops::Value;
using Op = ir::ScalarOp;

bool is_number(AtenCall& c, AtenCall::Name name) { return c.argument(name).kind != Argument::Kind::tensor; }

bool is_lone(AtenCall& c, AtenCall::Name name) {
  return is_number(c, name) || ir::product(c.tensor(name).shape()) == 1;
}

// PyTorch multiplies and divides 16-bit floats by a lone number without rounding that number first.
Value factor(AtenCall& c, AtenCall::Name name) {
  return is_lone(c, name) ? c.value_as(name, ops::wide_dtype(common_dtype(c))) : operand(c, name);
}

Value times_alpha(AtenCall& c, AtenCall::Name name, Value (*read)(AtenCall&, AtenCall::Name, DType)) {
  const Value x = operand(c, name);
  return !c.has("alpha") || c.literal("alpha") == 1 ? x : x * widen(read(c, "alpha", common_dtype(c)));
}

Value reciprocal(Value x) { return ops::like(x, 1) / x; }

template <Op op>
Value primitive(Value x) {
  return pointwise(op, {x});
}

template <Op op>
Value rounded(Value x) {
  return is_float(x.dtype()) ? primitive<op>(x) : x;
}

Value square(Value x) { return x * x; }
Value fraction(Value x) { return x - trunc(x); }

Results round(AtenCall& c) {
  const Value x = operand(c, "self");
  const auto decimals = static_cast<double>(c.integer("decimals", 0));
  if (decimals == 0) return result(c, rounded<Op::round>(x));
  require(is_float(x.dtype()), "`decimals` needs floating-point input, not {}", x.dtype());
  const double scale = std::pow(10, std::abs(decimals));
  return result(c, decimals > 0 ? ops::round(x * scale) / scale : ops::round(x / scale) * scale);
}

Value sign(Value x) {
  if (x.dtype() == DType::boolean) return x;
  const auto below = [&](Value a, Value b) { return ops::convert(a < b, x.dtype()); };
  return below(ops::like(x, 0), x) - below(x, ops::like(x, 0));
}

template <Op op>
Results binary(AtenCall& c) {
  return result(c, pointwise(op, {operand(c, "self"), operand(c, "other")}));
}

// A NaN loses, unless both are.
template <Op op>
Value extreme_number(Value a, Value b) {
  return select(is_nan(a), b, select(is_nan(b), a, pointwise(op, {a, b})));
}

Results heaviside(AtenCall& c) {
  const Value x = c.value("self");
  return select(equals(x, 0), c.value_as("values", x.dtype()), convert(x > 0, x.dtype()));
}

// As in C++, narrow integers multiply as int32.
Value lcm(Value a, Value b) {
  const DType wide = std::max(a.dtype(), DType::i32);
  const Value common = gcd(a, b);
  return abs(convert(a, wide) / convert(select(equals(common, 0), 1, common), wide) * convert(b, wide));
}

Results add(AtenCall& c) {
  // Not for floats, where -0 + 0 is 0.
  if (!is_float(common_dtype(c)) && !c.has("alpha") && c.literal("other") == 0) return operand(c, "self");
  return result(c, operand(c, "self") + times_alpha(c, "other", scalar));
}

Value difference(AtenCall& c, AtenCall::Name from, AtenCall::Name taken) {
  return result(c, operand(c, from) - times_alpha(c, taken, subtracted_scalar));
}

Results multiply(AtenCall& c) {
  const Value x = operand(c, "self");
  return result(c, c.literal("other") == 1 ? x : x * factor(c, "other"));
}

Value quotient(AtenCall& c, const std::string& rounding) {
  const Value x = operand(c, "self");
  if (rounding.empty()) return c.literal("other") == 1 ? x : x / factor(c, "other");
  if (rounding == "floor") return ops::floor_divide(x, factor(c, "other"));
  require(rounding == "trunc", "rounding_mode='{}' is not supported", escaped(rounding));
  const Value exact = x / factor(c, "other");
  return rounded<Op::trunc>(is_lone(c, "other") ? exact : ops::widen(result(c, exact)));
}

// Of addcmul and addcdiv, which do not round `value`.
Value scaled_tensor(AtenCall& c) {
  const Value x = operand(c, "tensor1");
  return !c.has("value") || c.literal("value") == 1 ? x : x * scalar(c, "value", x.dtype());
}

Value multiplied_out(Value base, uint64_t exponent) {
  if (exponent <= 1) return exponent == 0 ? ops::like(base, 1) : base;
  const Value even = square(multiplied_out(base, exponent / 2));
  return exponent % 2 == 0 ? even : even * base;
}

// The special exponents are PyTorch's own, which differ from pow() at -0 and -inf.
Value power(AtenCall& c) {
  const Value base = operand(c, "self");
  const double exponent = c.literal("exponent").value_or(NAN);
  // PyTorch keeps a number as a float64 for the wider floats, so there it cannot overflow.
  const auto exponents = [&] {
    const bool must_fit = is_number(c, "exponent") && common_dtype(c) < DType::f32;
    return must_fit ? widen(scalar(c, "exponent", common_dtype(c))) : operand(c, "exponent");
  };
  if (!is_float(base.dtype())) {
    if (std::isnan(exponent)) return integer_power(base, exponents());
    if (base.dtype() != DType::i64) real_within(c, "exponent", base.dtype(), 0);
    require(exponent >= 0, "integers have no negative powers; convert them to floats first");
    return multiplied_out(base, c.integer("exponent"));
  }
  if (exponent == 0.5) return primitive<Op::sqrt>(base);
  if (exponent == -0.5) return rsqrt(base);
  if (exponent != std::trunc(exponent) || exponent < -2 || exponent > 4) {
    return pow(base, exponents());
  }
  const Value product = multiplied_out(base, static_cast<uint64_t>(std::abs(exponent)));
  return exponent < 0 ? reciprocal(product) : product;
}

Results clamp(AtenCall& c) {
  const auto limit = [&](AtenCall::Name name, Bound side) {
    return is_number(c, name) ? widen(bound(c, name, common_dtype(c), side)) : operand(c, name);
  };
  Value x = operand(c, "self");
  if (c.has("min")) x = maximum(x, limit("min", Bound::lower));
  if (c.has("max")) x = minimum(x, limit("max", Bound::upper));
  return result(c, x);
}

// From the nearer end, so that both ends are exact.
Results lerp(AtenCall& c) {
  const Value start = operand(c, "self");
  const Value end = operand(c, "end");
  const Value weight = is_number(c, "weight") ? scalar(c, "weight", start.dtype()) : factor(c, "weight");
  const Value near_start = abs(weight) < 0.5;
  const Value span = end - start;
  return result(c, ops::select(near_start, start + weight * span, end + (weight + -1) * span));
}

Results nan_to_num(AtenCall& c) {
  const Value x = c.value("self");
  if (!is_float(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  Value y = ops::select(is_nan(x), ops::like(x, c.real("nan", 0)), x);
  y = ops::select(equals(x, INFINITY), ops::like(x, c.real("posinf", largest)), y);
  return ops::select(equals(x, -INFINITY), ops::like(x, c.real("neginf", -largest)), y);
}

constexpr Lowering arithmetic_table[] = {
    {"neg negative", map<primitive<Op::neg>>},
    {"abs absolute", map<primitive<Op::abs>>},
    {"sqrt", map<primitive<Op::sqrt>>},
    {"exp", map<primitive<Op::exp>>},
    {"expm1 special_expm1", map<primitive<Op::expm1>>},
    {"log", map<primitive<Op::log>>},
    {"log1p special_log1p", map<primitive<Op::log1p>>},
    {"erf special_erf", map<primitive<Op::erf>>},
    {"tanh", map<primitive<Op::tanh>>},
    {"sin", map<primitive<Op::sin>>},
    {"cos", map<primitive<Op::cos>>},
    {"floor", map<rounded<Op::floor>>},
    {"ceil", map<rounded<Op::ceil>>},
    {"round special_round", round},
    {"trunc fix", map<rounded<Op::trunc>>},
    {"frac", map<fraction>},
    {"reciprocal", map<reciprocal>},
    {"rsqrt", map<ops::rsqrt>},
    {"square", map<square>},
    {"sign sgn", map<sign>},

    {"add", add},
    {"sub subtract", [](AtenCall& c) { return difference(c, "self", "other"); }},
    {"rsub", [](AtenCall& c) { return difference(c, "other", "self"); }},
    {"mul multiply", multiply},
    {"div divide true_divide",
     [](AtenCall& c) { return result(c, quotient(c, c.text("rounding_mode", ""))); }},
    {"floor_divide", [](AtenCall& c) { return result(c, quotient(c, "floor")); }},
    {"remainder",
     [](AtenCall& c) { return result(c, ops::remainder(operand(c, "self"), operand(c, "other"))); }},
    {"fmod", binary<Op::fmod>},
    {"pow float_power", [](AtenCall& c) { return result(c, power(c)); }},
    {"minimum min.other", binary<Op::min>},
    {"maximum max.other", binary<Op::max>},
    {"fmin", combine<extreme_number<Op::min>>},
    {"fmax", combine<extreme_number<Op::max>>},
    {"heaviside", heaviside},
    {"gcd", combine<ops::gcd>},
    {"lcm", combine<lcm>},
    {"clamp clip clamp_min clamp_max", clamp},
    {"lerp", lerp},
    {"addcmul",
     [](AtenCall& c) { return result(c, operand(c, "self") + scaled_tensor(c) * operand(c, "tensor2")); }},
    {"addcdiv",
     [](AtenCall& c) { return result(c, operand(c, "self") + scaled_tensor(c) / operand(c, "tensor2")); }},
    {"nan_to_num", nan_to_num},
};

}  // namespace

std::span<const Lowering> arithmetic_lowerings() { return arithmetic_table; }

}  // namespace wootz::pt2
