#include <cmath>

#include "compiler/ops/arithmetic.hpp"
#include "compiler/ops/bits.hpp"
#include "compiler/ops/formula.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/operand.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Comparisons, choices, and operations on bits.

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

template <Op op>
Value bitwise(Value a, Value b) {
  return ops::pointwise(op, {a, b});
}

template <Op op>
Results logical(AtenCall& c) {
  return ops::pointwise(op, {c.value_as("self", DType::boolean), c.value_as("other", DType::boolean)});
}

template <Op op, bool swapped = false>
Results compare(AtenCall& c) {
  const DType dtype = c.promoted({"self", "other"});
  const Value a = c.value_as("self", dtype);
  const Value b = c.value_as("other", dtype);
  return swapped ? ops::pointwise(op, {b, a}) : ops::pointwise(op, {a, b});
}

Value bool_like(Value x, bool truth) {
  return x.builder().fill_integer({DType::boolean, x.shape()}, truth ? 1 : 0);
}

Value is_highest(Value x) { return equals(x, INFINITY); }
Value is_lowest(Value x) { return equals(x, -INFINITY); }

template <Value (*test)(Value), bool of_integers = false>
Results classify(AtenCall& c) {
  const Value x = c.value("self");
  return is_float(x.dtype()) ? test(x) : bool_like(x, of_integers);
}

// PyTorch composes this of operators, so 16-bit floats round at each step.
Results is_close(AtenCall& c) {
  return ops::is_close(c.value("self"), c.value("other"),
                       {c.real("rtol", 1e-5), c.real("atol", 1e-8), c.flag("equal_nan")});
}

Results where(AtenCall& c) {
  const auto choice = [&](AtenCall::Name name) {
    const bool is_tensor = c.argument(name).kind == Argument::Kind::tensor;
    return is_tensor ? c.value_as(name, c.dtype()) : scalar_tensor(c, name, c.dtype());
  };
  const Value condition = c.value_as("condition", DType::boolean);
  const Value self = choice("self");
  return select(condition, self, choice("other"));
}

Results next_after(AtenCall& c) {
  const Value x = c.value_as("self", common_dtype(c));
  return ops::next_after(x, c.value_as("other", common_dtype(c)));
}

Results frexp(AtenCall& c) {
  const auto [fraction, exponent] = ops::frexp(c.value("self"));
  return std::vector{fraction, exponent};
}

Results ldexp(AtenCall& c) {
  const Value x = operand(c, "self");
  const Value exponent = c.value("other");
  if (!is_float(exponent.dtype())) return result(c, ops::ldexp(x, exponent));
  return result(c, x * pow(like(x, 2), operand(c, "other")));
}

constexpr Lowering logic_table[] = {
    {"eq", compare<Op::eq>},
    {"ne not_equal", compare<Op::ne>},
    {"lt less", compare<Op::lt>},
    {"le less_equal", compare<Op::le>},
    {"gt greater", compare<Op::lt, true>},
    {"ge greater_equal", compare<Op::le, true>},
    {"isclose", is_close},
    {"isnan", classify<ops::is_nan>},
    {"isinf", classify<ops::is_infinite>},
    {"isposinf", classify<is_highest>},
    {"isneginf", classify<is_lowest>},
    {"isfinite", classify<ops::is_finite, true>},
    {"isreal", [](AtenCall& c) { return bool_like(c.value("self"), true); }},

    {"logical_and", logical<Op::bit_and>},
    {"logical_or", logical<Op::bit_or>},
    {"logical_xor", logical<Op::bit_xor>},
    {"logical_not", [](AtenCall& c) { return ~c.value_as("self", DType::boolean); }},
    {"where.self where.Scalar where.ScalarSelf where.ScalarOther", where},
    {"masked_fill",
     [](AtenCall& c) { return select(c.value("mask"), scalar(c, "value", c.dtype()), c.value("self")); }},

    {"bitwise_not", [](AtenCall& c) { return ~c.value("self"); }},
    {"bitwise_and __and__", combine<bitwise<Op::bit_and>>},
    {"bitwise_or __or__", combine<bitwise<Op::bit_or>>},
    {"bitwise_xor __xor__", combine<bitwise<Op::bit_xor>>},
    {"bitwise_left_shift __lshift__", combine<ops::shift_left>},
    {"bitwise_right_shift __rshift__", combine<ops::shift_right>},
    {"signbit", [](AtenCall& c) { return sign_bit(c.value("self")); }},
    {"copysign", combine<ops::copy_sign>},
    {"nextafter", next_after},
    {"frexp", frexp},
    {"ldexp", ldexp},
};

}  // namespace

std::span<const Lowering> logic_lowerings() { return logic_table; }

}  // namespace wootz::pt2
