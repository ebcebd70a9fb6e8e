// Attention, with and without a cache.

#include "base/error.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/reference/contraction.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {

void Attention::check(const TypeRule& rule) const {
  const bool masked = !ranged && rule.operand_count() > 3;
  rule.arity(masked || ranged ? 4 : 3);
  require(!(ranged && causal), "attention with ranges cannot be causal too; end each range at its query");
  require(!(keeps_nan && drops_nan), "attention cannot both keep and drop NaN");
  require(!(ranged || causal) || !(keeps_nan || drops_nan || replaces_below != -HUGE_VALF),
          "attention with keeps_nan, drops_nan or replaces_below hides keys only by its mask");
  const Shape& q = rule.shape_of(0, 4);
  const Shape& v = rule.shape_of(2, 4);
  rule.factor_is(0, q);
  rule.factor_is(1, {q[0], v[1], v[2], q[3]});
  rule.factor_is(2, {q[0], v[1], v[2], v[3]});
  if (masked) rule.factor_is(3, {q[0], q[1], q[2], v[2]});
  if (ranged) rule.operand_is(3, {DType::i64, {q[2], 2}});
  require(q[1] == v[1] || (v[1] != 0 && may_equal(remainder(q[1], v[1]), 0)),
          "{} heads cannot share {} key and value heads", q[1], v[1]);
  if (q[1] != v[1]) rule.assume_equal({remainder(q[1], v[1])}, {0}, "the heads must share keys evenly");
  rule.result_is({DType::f32, {q[0], q[2], q[1], v[3]}});
}

Array Attention::evaluate(const Evaluation& node) const {
  return reference::attention(*this, node.shape, node.operands);
}

Size Attention::flops(const Graph& graph, const Node& node) const {
  if (ranged) return 0;  // Only the ranges could tell.
  const Shape& q = graph[node.operands[0]].type.shape;
  const Shape& v = graph[node.operands[2]].type.shape;
  return q[0] * q[1] * q[2] * v[2] * (q[3] + v[3]) * (causal ? 1 : 2);
}

void CachedAttention::check(const TypeRule& rule) const {
  rule.arity(4);
  const Shape& q = rule.shape_of(0, 3);
  const Shape& keys = rule.shape_of(1, 3);
  const DType stored = rule.operand(1).dtype;
  require(stored == DType::f32 || stored == DType::f16, "a cache holds float32 or float16, not {}", stored);
  require(is_static(keys) && q[1].is_static() && keys[0].value() > 0 && q[1].value() % keys[0].value() == 0,
          "{} heads cannot share a cache of shape {}", q[1], keys);
  require(window >= 1 && window <= keys[1].value(), "a window of {} does not fit {} slots", window, keys[1]);
  rule.operand_is(0, {DType::f32, {q[0], q[1], keys[2]}});
  rule.operand_is(2, rule.operand(1));
  rule.operand_is(3, {DType::i64, {q[0]}});
  if (rule.shape().size() != 4) return rule.result_is({DType::f32, q});
  const Size& parts = rule.shape()[2];
  require(parts == 1 || (q[0] == 1 && parts.is_static() && parts.value() > 0),
          "only one token's attention can be in several parts, and of a fixed number");
  rule.result_is({DType::f32, {q[0], q[1], parts, q[2] + 1}});
}

Array CachedAttention::evaluate(const Evaluation& node) const {
  return reference::cached_attention(*this, node.operands, node.shape);
}

// How much of the cache it reads, only the positions could tell.
std::optional<Size> CachedAttention::elements_read(const Graph& /*graph*/, const Node& /*node*/,
                                                   size_t operand) const {
  if (operand != 1 && operand != 2) return std::nullopt;
  return 0;
}

}  // namespace wootz::ir
