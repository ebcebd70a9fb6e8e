#pragma once

#include "compiler/passes/patterns/bounds.hpp"
#include "compiler/passes/patterns/term.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes::patterns {

// What patterns may ask about the old graph, and their way into the new one.
class Context {
 public:
  Context(const ir::Graph& graph, Rewriter& rewriter);

  const ir::Graph& graph() const { return graph_; }
  Interval bounds(ir::NodeId id) { return bounds_[id]; }
  // Whether a node depends on no input or state.
  bool is_fixed(ir::NodeId id) const { return is_fixed_[id]; }
  bool is_read_once(ir::NodeId id) const { return uses_[id] == 1; }
  // The Matmul whose results a node has, in their order and after any elementwise work, or else no_node.
  ir::NodeId product_in(ir::NodeId id) const { return products_[id]; }
  // `first` and all that is computed from it on the way to `last`, unless anything else reads one of those.
  std::optional<std::vector<ir::NodeId>> private_stretch(ir::NodeId first, ir::NodeId last);

  ops::Builder& builder() { return rewriter_.builder(); }
  ops::Value value_of(ir::NodeId id) { return rewriter_[id]; }
  ops::Value value_of(const Term& term);
  // The same, with size 1 along the axes that are broadcast.
  ops::Value distinct_values_of(const Term& term);
  // Makes what is built next stand for that node's source operations too.
  void absorb(ir::NodeId id);

 private:
  const ir::Graph& graph_;
  Rewriter& rewriter_;
  Bounds bounds_;
  std::vector<bool> is_fixed_;
  std::vector<uint32_t> uses_;
  std::vector<ir::NodeId> products_;
  std::vector<std::vector<ir::NodeId>> readers_;  // Empty until they are needed.
};

}  // namespace wootz::passes::patterns
