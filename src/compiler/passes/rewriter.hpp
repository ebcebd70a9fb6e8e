#pragma once

#include <functional>
#include <optional>

#include "compiler/ops/builder.hpp"

namespace wootz::passes {

// Builds a new graph from an old one, a node at a time. Nothing is copied until something changes.
class Rewriter {
 public:
  explicit Rewriter(const ir::Graph& graph) : graph_(graph), builder_(graph), is_read_(graph.size()) {}

  ops::Builder& builder() { return builder_; }
  // What an old node has become.
  ops::Value operator[](ir::NodeId old) { return {builder_, replacements_[old]}; }
  std::vector<ops::Value> operands_of(const ir::Node& old);
  // The old node again, on the new operands.
  ops::Value clone(const ir::Node& old) { return builder_.add_like(old, operands_of(old)); }

  // Gives the replacement for an old node, in its type, or nothing to keep the node.
  using Rule = std::function<std::optional<ops::Value>(ir::NodeId id, const ir::Node& node)>;
  // Applies the rule to each node in order. What it builds has that node's origin.
  void apply(const Rule& rule);
  // After apply(): says where an old node's source value is now, though nothing may read it there.
  void redirect(ir::NodeId old, ops::Value value) { replacements_[old] = value.id(); }
  // Carries over the outputs and writes, and then does as the next.
  std::optional<ir::Graph> finish() &&;
  // Carries over the source values, and removes dead code. Gives nothing if the old graph stands.
  std::optional<ir::Graph> finish_with_own_results() &&;

 private:
  bool had_dead_nodes();

  const ir::Graph& graph_;
  ops::Builder builder_;
  std::vector<ir::NodeId> replacements_;
  std::vector<bool> is_read_;  // By an old node.
};

bool has_dead_nodes(const ir::Graph& graph);
// Removes dead nodes. A source value that goes with one gets this status, unless it was folded.
ir::Graph sweep(ir::Graph graph, ir::ValueStatus status_of_dead);

// For rules that look only at a node and its new operands. Views that a rule leaves behind are merged.
using LocalRule = std::optional<ops::Value> (*)(ops::Builder& builder, const ir::Node& node,
                                                const std::vector<ops::Value>& operands);
std::optional<ir::Graph> rewrite(const ir::Graph& graph, LocalRule rule);

// For a pass that ends with merge_views, and has so far made `result` of `graph`.
std::optional<ir::Graph> with_merged_views(const ir::Graph& graph, std::optional<ir::Graph> result);

}  // namespace wootz::passes
