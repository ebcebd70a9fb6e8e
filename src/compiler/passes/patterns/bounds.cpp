#include "compiler/passes/patterns/bounds.hpp"

#include <algorithm>
#include <limits>

namespace wootz::passes::patterns {

using namespace ir;

namespace {

constexpr Interval no_numbers = {HUGE_VAL, -HUGE_VAL};

// A NaN changes nothing.
Interval including(Interval interval, double x) {
  return {std::fmin(interval.low, x), std::fmax(interval.high, x)};
}

double overflowed(double x) { return std::abs(x) > std::numeric_limits<float>::max() ? x * HUGE_VAL : x; }

Interval of_dtype(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  return is_float(dtype) ? Interval() : Interval{-0x1p63, 0x1p63};
}

}  // namespace

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval combined(ScalarOp op, Interval a, Interval b) {
  using enum ScalarOp;
  if (op == min) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (op == max) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (op == div && b.low <= 0 && b.high >= 0) return {};
  Interval result = no_numbers;
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double corner = op == add ? x + y : op == sub ? x - y : op == mul ? x * y : x / y;
      // Next to 0 times infinity, or infinity over itself, there are zeros.
      result = including(result, std::isnan(corner) && (op == mul || op == div) ? 0 : overflowed(corner));
    }
  }
  return result;
}

Interval Bounds::find(NodeId id, int depth) {
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  const Node& node = graph_[id];
  if (node.type.dtype != DType::f32 || depth == 0) return of_dtype(node.type.dtype);
  const Interval interval = derive(node, depth);
  return known_[id] = interval.low <= interval.high ? interval : Interval();
}

Interval Bounds::derive(const Node& node, int depth) {
  using enum ScalarOp;
  const auto operand = [&](size_t index) { return find(node.operands[index], depth - 1); };
  if (const auto* fill = node.as<Fill>()) return including(no_numbers, fill->value.real);
  if (const auto* constant = node.as<Constant>()) {
    Interval interval = no_numbers;
    for (const float element : constant->data.elements<float>()) interval = including(interval, element);
    return interval;
  }
  if (node.is<View>() || node.is<Gather>()) return operand(0);
  if (!node.is<Pointwise>()) return {};
  switch (const ScalarOp op = node.as<Pointwise>()->op) {
    case copy:
    case convert: return operand(0);
    case select: return hull(operand(1), operand(2));
    case neg: return {-operand(0).high, -operand(0).low};
    case sqrt: return {std::sqrt(std::max(operand(0).low, 0.0)), std::sqrt(operand(0).high)};
    case exp: return {overflowed(std::exp(operand(0).low)), overflowed(std::exp(operand(0).high))};
    case add:
    case sub:
    case mul:
    case div:
    case min:
    case max: return combined(op, operand(0), operand(1));
    default: return {};
  }
}

}  // namespace wootz::passes::patterns
