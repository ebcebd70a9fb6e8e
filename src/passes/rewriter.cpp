#include "passes/rewriter.hpp"

#include "base/error.hpp"

#include "passes/views.hpp"

namespace wootz::passes {

using namespace ir;

std::vector<Value> Rewriter::operands_of(const Node& old) {
  std::vector<Value> operands;
  operands.reserve(old.operands.size());
  for (const NodeId operand : old.operands) operands.push_back((*this)[operand]);
  return operands;
}

void Rewriter::apply(const Rule& rule) {
  for (const NodeId id : graph_.forwards()) {
    const Node& node = graph_[id];
    builder_.set_origin(node.origin);
    const std::optional<Value> replacement = rule(id, node);
    invariant(!replacement || replacement->type() == node.type, "a replacement has the type of its node");
    replacements_.push_back(replacement ? replacement->id() : clone(node).id());
  }
}

Graph Rewriter::finish() && {
  for (const Output& output : graph_.outputs) builder_.output(output.name, (*this)[output.value]);
  for (const Write& write : graph_.writes) builder_.write((*this)[write.target], (*this)[write.value]);
  return std::move(*this).finish_with_own_results();
}

Graph Rewriter::finish_with_own_results() && {
  for (SourceValue value : graph_.values) {
    if (value.place.fate == Fate::held) value.place.node = replacements_[value.place.node];
    builder_.record(std::move(value));
  }
  return sweep(std::move(builder_).finish(), Fate::fused);
}

Graph rewrite(const Graph& graph, LocalRule rule) {
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId, const Node& node) {
    const std::optional<Value> replacement = rule(rewriter.builder(), node, rewriter.operands_of(node));
    return merged(replacement ? *replacement : rewriter.clone(node));
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes
