#include <cmath>

#include "base/dtype_limits.hpp"
#include "base/error.hpp"
#include "compiler/ops/arithmetic.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "frontends/pt2/lowering.hpp"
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

template <Op op>
Value primitive(Value x) {
  return pointwise(op, {x});
}

Results round(AtenCall& c) {
  return result(c, ops::round_to_decimals(operand(c, "self"), c.integer("decimals", 0)));
}

template <Op op>
Results binary(AtenCall& c) {
  return result(c, pointwise(op, {operand(c, "self"), operand(c, "other")}));
}

Results heaviside(AtenCall& c) {
  const Value x = c.value("self");
  return ops::heaviside(x, c.value_as("values", x.dtype()));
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
  return ops::rounded<Op::trunc>(is_lone(c, "other") ? exact : ops::widen(result(c, exact)));
}

// Of addcmul and addcdiv, which do not round `value`.
Value scaled_tensor(AtenCall& c) {
  const Value x = operand(c, "tensor1");
  return !c.has("value") || c.literal("value") == 1 ? x : x * scalar(c, "value", x.dtype());
}

Value power(AtenCall& c) {
  const Value base = operand(c, "self");
  const double exponent = c.literal("exponent").value_or(NAN);
  // PyTorch keeps a number as a float64 for the wider floats, so there it cannot overflow.
  const auto exponents = [&] {
    const bool must_fit = is_number(c, "exponent") && common_dtype(c) < DType::f32;
    return must_fit ? widen(scalar(c, "exponent", common_dtype(c))) : operand(c, "exponent");
  };
  if (is_float(base.dtype())) {
    const ops::OptionalValue simple = ops::simple_power(base, exponent);
    return simple ? *simple : pow(base, exponents());
  }
  if (std::isnan(exponent)) return ops::integer_power(base, exponents());
  if (base.dtype() != DType::i64) real_within(c, "exponent", base.dtype(), 0);
  require(exponent >= 0, "integers have no negative powers; convert them to floats first");
  return ops::multiplied_out(base, c.integer("exponent"));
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

Results lerp(AtenCall& c) {
  const Value start = operand(c, "self");
  const Value end = operand(c, "end");
  const Value weight = is_number(c, "weight") ? scalar(c, "weight", start.dtype()) : factor(c, "weight");
  return result(c, ops::lerp(start, end, weight));
}

Results nan_to_num(AtenCall& c) {
  const Value x = c.value("self");
  if (!is_float(x.dtype())) return x;
  const double largest = largest_finite(x.dtype());
  return ops::replace_non_finite(x, c.real("nan", 0), c.real("posinf", largest), c.real("neginf", -largest));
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
    {"floor", map<ops::rounded<Op::floor>>},
    {"ceil", map<ops::rounded<Op::ceil>>},
    {"round special_round", round},
    {"trunc fix", map<ops::rounded<Op::trunc>>},
    {"frac", map<ops::fractional_part>},
    {"reciprocal", map<ops::reciprocal>},
    {"rsqrt", map<ops::rsqrt>},
    {"square", map<ops::square>},
    {"sign sgn", map<ops::sign>},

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
    {"fmin", combine<ops::extreme_number<Op::min>>},
    {"fmax", combine<ops::extreme_number<Op::max>>},
    {"heaviside", heaviside},
    {"gcd", combine<ops::gcd>},
    {"lcm", combine<ops::lcm>},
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
