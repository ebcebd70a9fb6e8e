#include "compiler/passes/rewriter.hpp"

#include "base/error.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/prefetch.hpp"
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
  replacements_.reserve(graph_.size());
  for (const NodeId id : graph_.forwards()) {
    prefetch_ahead(graph_, id);
    const Node& node = graph_[id];
    for (const NodeId operand : node.operands) is_read_[operand] = true;
    builder_.set_origin(node.origin);
    const std::optional<Value> replacement = rule(id, node);
    invariant(!replacement || replacement->type() == node.type, "a replacement has the type of its node");
    replacements_.push_back(replacement ? replacement->id() : clone(node).id());
  }
}

// Without another walk: the last dead node is one that nothing reads.
bool Rewriter::had_dead_nodes() {
  for (const NodeId input : graph_.inputs) is_read_[input] = true;
  for (const Output& output : graph_.outputs) is_read_[output.value] = true;
  for (const Write& write : graph_.writes) is_read_[write.target] = is_read_[write.value] = true;
  for (NodeId id = 0; id < is_read_.size(); ++id) {
    if (!is_read_[id] && !has_effect(graph_[id])) return true;
  }
  return false;
}

std::optional<Graph> Rewriter::finish() && {
  for (const Output& output : graph_.outputs) builder_.output(output.name, (*this)[output.value]);
  for (const Write& write : graph_.writes) builder_.write((*this)[write.target], (*this)[write.value]);
  return std::move(*this).finish_with_own_results();
}

std::optional<Graph> Rewriter::finish_with_own_results() && {
  if (builder_.has_repeated_original() && !had_dead_nodes()) return std::nullopt;
  Graph result = std::move(builder_).finish();
  result.values.reserve(graph_.values.size());
  for (const SourceValue& value : graph_.values) {
    ValueLocation& place = result.values.emplace_back(value).place;
    if (place.status == ValueStatus::held) place.node = replacements_[place.node];
  }
  return sweep(std::move(result), ValueStatus::fused);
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
