#include <cmath>

#include "compiler/ops/bits.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Comparisons, tests, and operations on bits.

namespace wootz::onnx {
namespace {

using ir::ScalarOp;
using ops::Value;

template <ScalarOp op, bool swaps = false>
Results lower_comparison(OnnxCall& c) {
  const auto [a, b] = widened_pair(c);
  return swaps ? ops::pointwise(op, {b, a}) : ops::pointwise(op, {a, b});
}

Results lower_is_inf(OnnxCall& c) {
  const Value x = c.tensor(0).value;
  require(is_float(x.dtype()), "it needs floats, not {}", x.dtype());
  const bool positive = c.flag("detect_positive", true);
  const bool negative = c.flag("detect_negative", true);
  if (positive != negative) return equals(x, positive ? INFINITY : -INFINITY);
  return positive ? ops::is_infinite(x) : c.builder().fill_integer({DType::boolean, x.shape()}, 0);
}

Results lower_where(OnnxCall& c) {
  const std::vector<Value> all =
      c.broadcaster().together({c.value(0), c.tensor(1).value, input_typed_as(c, 2, 1)});
  return Tensor(select(all[0], all[1], all[2]), c.tensor(1).type);
}

Results lower_bit_shift(OnnxCall& c) {
  require(c.has("direction"), "it lacks its attribute direction");
  const auto shift =
      c.named<Value (*)(Value, Value)>("direction", {{"LEFT", ops::shift_left}, {"RIGHT", ops::shift_right}});
  const auto [x, count] = widened_pair(c);
  return shift(x, count);
}

constexpr Lowering logic_table[] = {
    {"Equal", lower_comparison<ScalarOp::eq>},
    {"Less", lower_comparison<ScalarOp::lt>},
    {"LessOrEqual", lower_comparison<ScalarOp::le>},
    {"Greater", lower_comparison<ScalarOp::lt, true>},
    {"GreaterOrEqual", lower_comparison<ScalarOp::le, true>},
    {"IsNaN", [](OnnxCall& c) { return ops::is_nan(c.tensor(0).value); }},
    {"IsInf", lower_is_inf},
    {"Where", lower_where},
    {"Not BitwiseNot", unary_primitive<ScalarOp::bit_not>},
    {"And BitwiseAnd", binary_primitive<ScalarOp::bit_and>},
    {"Or BitwiseOr", binary_primitive<ScalarOp::bit_or>},
    {"Xor BitwiseXor", binary_primitive<ScalarOp::bit_xor>},
    {"BitShift", lower_bit_shift},
};

}  // namespace

std::span<const Lowering> logic_lowerings() { return logic_table; }

}  // namespace wootz::onnx
