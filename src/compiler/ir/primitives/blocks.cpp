// The primitives on weights in a BlockFormat.

#include "compiler/ir/reference/blocks.hpp"
#include "base/error.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

void check_panels(const TypeRule& rule, size_t index, const BlockFormat& format, const Size& experts,
                  const Size& outputs, const Size& depth) {
  constexpr int64_t largest = int64_t{1} << 40;
  require(is_valid(format), "there is no such format of weights");
  for (const Size& size : {experts, outputs, depth})
    require(size.is_static() && size.value() > 0 && size.value() < largest,
            "its weights cannot have the size {}", size);
  require(depth.value() % format.block_weights() == 0, "a depth of {} is not whole blocks", depth);
  rule.operand_is(
      index, {DType::u8, {experts, ceil_divide(outputs, panel_width), panel_bytes(format, depth.value())}});
}

}  // namespace

void BlockMatmul::check(const TypeRule& rule) const {
  rule.arity(by_expert ? 3 : 2);
  require(rule.rank() == 2, "its result must have 2 axes");
  const Shape& x = rule.shape_of(0, 2);
  rule.result_is({DType::f32, {x[0], rule.shape()[1]}});
  check_panels(rule, 1, format, by_expert ? rule.shape_of(1, 3)[0] : 1, rule.shape()[1], x[1]);
  require(estimate(rule.shape_of(1, 3)[0]) > 0, "it has no experts");
  rule.operand_is(0, {DType::f32, x});
  if (by_expert) rule.operand_is(2, {DType::i64, {x[0]}});
}

Array BlockMatmul::evaluate(const Evaluation& node) const {
  return reference::block_matmul(*this, node.shape, node.operands);
}

Size BlockMatmul::flops(const Graph& graph, const Node& node) const {
  return product(node.type.shape) * graph[node.operands[0]].type.shape[1] * 2;
}

std::optional<Size> BlockMatmul::elements_read(const Graph& graph, const Node& node, size_t operand) const {
  if (operand != 1 || !by_expert) return std::nullopt;
  const Shape& panels = graph[node.operands[1]].type.shape;
  return node.type.shape[0] * panels[1] * panels[2];
}

void BlockRows::check(const TypeRule& rule) const {
  rule.arity(2);
  require(rule.rank() == 2, "its result must have 2 axes");
  rule.result_is({DType::f32, rule.shape()});
  check_panels(rule, 0, format, 1, rows, rule.shape()[1]);
  rule.operand_is(1, {DType::i64, {rule.shape()[0]}});
}

Array BlockRows::evaluate(const Evaluation& node) const {
  return reference::block_rows(*this, node.shape, node.operands[0], node.operands[1]);
}

std::optional<Size> BlockRows::elements_read(const Graph& graph, const Node& node, size_t operand) const {
  if (operand != 0) return std::nullopt;
  return node.type.shape[0] * ceil_divide(graph[node.operands[0]].type.shape[2], panel_width);
}

}  // namespace wootz::ir
