#include "compiler/ir/access.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// An Update addresses its base by position, so a reshape of the base can just as well come after it.
std::optional<Value> update_beneath_reshape(Builder& builder, const Node& node,
                                            const std::vector<Value>& operands) {
  if (!node.is<Update>() || !operands[0].node().is<View>()) return std::nullopt;
  std::vector<Value> beneath = operands;
  beneath[0] = operands[0].operand(0);
  if (!is_reshape(operands[0].node(), beneath[0].node())) return std::nullopt;
  return reshape(builder.add(node.op, beneath, beneath[0].type()), node.type.shape);
}

}  // namespace

std::optional<Graph> merge_views(const Graph& graph) { return rewrite(graph, update_beneath_reshape); }

std::optional<Graph> with_merged_views(const Graph& graph, std::optional<Graph> result) {
  std::optional<Graph> merged = merge_views(result ? *result : graph);
  return merged ? std::move(merged) : std::move(result);
}

}  // namespace wootz::passes
