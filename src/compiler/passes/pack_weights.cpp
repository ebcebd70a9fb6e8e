#include "compiler/ops/shape.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// [batch..., k, n] to [batch..., panels, k, panel_width]. A matrix that the batch shares is packed once.
Value packed(Value matrices) {
  const Size& depth = matrices.extent(-2);
  const Size panels = ceil_divide(matrices.extent(-1), panel_width);
  const auto with_batch_of = [](Value x, const Shape& last) {
    Shape shape(x.shape().begin(), x.shape().end() - 2);
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };

  Value distinct = without_broadcasts(matrices, matrices.rank() - 2);
  Pad padding{Shape(distinct.rank()), Shape(distinct.rank()), {}};
  padding.after.back() = panels * panel_width - distinct.extent(-1);
  // Built as it is: pad() would add a guard, since the algebra cannot show that this amount is never
  // negative.
  if (padding.after.back() != 0) {
    distinct = distinct.builder().add(
        padding, {distinct}, {distinct.dtype(), with_batch_of(distinct, {depth, panels * panel_width})});
  }
  const Value split = reshape(distinct, with_batch_of(distinct, {depth, panels, panel_width}));
  return merged(
      broadcast_to(transpose(split, -3, -2), with_batch_of(matrices, {panels, depth, panel_width})));
}

std::optional<Value> pack(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (node.is<Matmul>() && !node.as<Matmul>()->packed) {
    return builder.add(Matmul{.packed = true}, {operands[0], packed(operands[1])}, node.type);
  }
  if (!node.is<Conv>() || node.as<Conv>()->packed || is_depthwise(node, operands[0].node()))
    return std::nullopt;
  Conv conv = *node.as<Conv>();
  conv.packed = true;
  return builder.add(conv, {operands[0], packed(operands[1])}, node.type);
}

}  // namespace

std::optional<Graph> pack_weights(const Graph& graph) { return rewrite(graph, pack); }

}  // namespace wootz::passes
