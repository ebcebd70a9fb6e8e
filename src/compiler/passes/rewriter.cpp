#include "compiler/passes/rewriter.hpp"

#include "base/error.hpp"

#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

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

std::optional<Graph> Rewriter::finish() && {
  for (const Output& output : graph_.outputs) builder_.output(output.name, (*this)[output.value]);
  for (const Write& write : graph_.writes) builder_.write((*this)[write.target], (*this)[write.value]);
  return std::move(*this).finish_with_own_results();
}

std::optional<Graph> Rewriter::finish_with_own_results() && {
  if (builder_.has_repeated_original() && !has_dead_nodes(graph_)) return std::nullopt;
  for (SourceValue value : graph_.values) {
    if (value.place.status == ValueStatus::held) value.place.node = replacements_[value.place.node];
    builder_.record(std::move(value));
  }
  return sweep(std::move(builder_).finish(), ValueStatus::fused);
}

std::optional<Graph> rewrite(const Graph& graph, LocalRule rule) {
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId, const Node& node) {
    const std::vector<Value> operands = rewriter.operands_of(node);
    const std::optional<Value> replacement = rule(rewriter.builder(), node, operands);
    return merged(replacement ? *replacement : rewriter.builder().add_like(node, operands));
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes
