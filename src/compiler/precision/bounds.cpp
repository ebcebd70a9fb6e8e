#include "compiler/precision/bounds.hpp"

#include <algorithm>

namespace wootz::precision {

using namespace ir;

namespace {

constexpr Bounds not_negative{.lowest = 0};

Bounds either(const Bounds& a, const Bounds& b) {
  return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest),
          a.or_minus_infinity || b.or_minus_infinity};
}

Bounds as_interval(const Bounds& a) { return {a.or_minus_infinity ? -HUGE_VAL : a.lowest, a.highest}; }

Bounds exactly(const Scalar& value) {
  return std::isnan(value.real) ? Bounds{} : Bounds{value.real, value.real};
}

Bounds of_pointwise(const Node& node, const Bounds& a, const Bounds& b) {
  const Bounds if_neither_is_negative = a.lowest >= 0 && b.lowest >= 0 ? not_negative : Bounds{};
  switch (node.as<Pointwise>()->op) {
    case ScalarOp::copy: return a;
    case ScalarOp::convert: return is_half(node.type.dtype) ? if_neither_is_negative : a;
    case ScalarOp::select: return either(a, b);
    case ScalarOp::min: return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    case ScalarOp::max: return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    case ScalarOp::abs:
    case ScalarOp::sqrt:
    case ScalarOp::exp: return not_negative;
    case ScalarOp::tanh: return {-1, 1};
    case ScalarOp::mul: return node.operands[0] == node.operands[1] ? not_negative : if_neither_is_negative;
    case ScalarOp::add:
    case ScalarOp::div: return if_neither_is_negative;
    default: return {};
  }
}

Bounds bounds_of(const Node& node, const std::vector<Bounds>& earlier) {
  if (node.type.dtype == DType::boolean || node.type.dtype == DType::u8) return {0, UINT8_MAX};
  if (!is_float(node.type.dtype)) return {};
  if (const auto* fill = node.as<Fill>()) return exactly(fill->value);
  if (node.operands.empty()) return {};
  const Bounds& first = earlier[node.operands[node.is(ScalarOp::select) ? 1 : 0]];
  if (node.is<Pointwise>())
    return of_pointwise(node, as_interval(first), as_interval(earlier[node.operands.back()]));
  if (node.is<View>() || node.is<Gather>()) return first;
  const Bounds with_minus_infinity{first.lowest, first.highest, true};
  if (const auto* pad = node.as<Pad>())
    return pad->value.real == -HUGE_VAL ? with_minus_infinity : either(first, exactly(pad->value));
  if (const auto* reduce = node.as<Reduce>()) {
    if (reduce->op == ScalarOp::max) return with_minus_infinity;
    return as_interval(first).lowest >= 0 ? not_negative : Bounds{};
  }
  if (!node.is<Concat>()) return {};
  Bounds all = first;
  for (const NodeId part : node.operands) all = either(all, earlier[part]);
  return all;
}

}  // namespace

std::vector<Bounds> find_bounds(const Graph& graph) {
  std::vector<Bounds> bounds;
  for (const NodeId id : graph.forwards()) bounds.push_back(bounds_of(graph[id], bounds));
  return bounds;
}

}  // namespace wootz::precision
