#include "compiler/ops/shape.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

std::optional<Value> pack(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (node.is<Matmul>() && !node.as<Matmul>()->packed) {
    return builder.add(Matmul{.packed = true}, {operands[0], in_panels(operands[1])}, node.type);
  }
  if (!node.is<Conv>() || node.as<Conv>()->packed || is_depthwise(node, operands[0].node()))
    return std::nullopt;
  Conv conv = *node.as<Conv>();
  conv.packed = true;
  return builder.add(conv, {operands[0], in_panels(operands[1])}, node.type);
}

}  // namespace

std::optional<Graph> pack_weights(const Graph& graph) { return rewrite(graph, pack); }

}  // namespace wootz::passes
