#pragma once

#include <map>
#include <unordered_set>

#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/vmap.hpp"

namespace wootz::pt2 {

// The values that a graph's nodes and outputs read. It borrows from the graph.
TextViewSet used_names(const FxGraph& graph);

// Lowers the nodes of an exported graph, and checks each result against the type that PyTorch recorded.
// It goes on past an operation that it cannot lower, so that the user learns of them all at once.
class GraphLowerer {
 public:
  // Without `alias_sets`, every call must have the strides of the example, and the same axes of size 1.
  GraphLowerer(ops::Builder& builder, Symbols& symbols, AliasSets* alias_sets)
      : builder_(&builder), symbols_(symbols), alias_sets_(alias_sets) {}

  // `scope` holds the graph's inputs, and gains every other value. Throws one Error that lists all refusals.
  void lower(Scope& scope);

 private:
  struct Refusal {
    std::string text;
    int count = 0;
  };

  // What an in-place view has made of an input of the graph.
  struct NewLayout {
    const TensorMeta* meta;
    ir::Origin origin;
  };

  // An operation fails for a reason that is in the list already.
  struct AlreadyRefused : std::exception {};

  void lower_nodes(Scope& scope);
  Results lower_node(const FxNode& node, const Scope& scope);

  Tensor viewed_in_place(AtenCall& call, const Tensor& view);
  void refuse_new_layouts(const Scope& scope);

  // These are in operator_forms.cpp.
  Results lower_with_out(const FxNode& node, const Scope& scope, const Match& match);
  Results lower_foreach(const FxNode& node, const Scope& scope, const Match& match);

  // These are in complex.cpp.
  Results lower_complex(const FxNode& node, const Scope& scope);
  void define_complex(const Argument& output, const Entry& real, const Entry& imag, Scope& scope);

  // These are in control_flow.cpp.
  Results lower_region(const FxNode& node, const Scope& scope, size_t body_index);
  Results lower_autocast_region(const FxNode& node, const Scope& scope);
  Results lower_cond(const FxNode& node, const Scope& scope);
  Results lower_while_loop(const FxNode& node, const Scope& scope);
  Results lower_scan(const FxNode& node, const Scope& scope, bool carries);
  std::vector<Entry> lower_subgraph(const FxGraph& graph, const std::vector<Entry>& operands);
  std::vector<Entry> lower_apart(ops::Builder& builder, const FxGraph& graph,
                                 const std::vector<Entry>& operands);

  void define_results(const FxNode& node, const Results& results, std::optional<TextViewSet>& used,
                      Scope& scope);
  void define(const Argument& output, const Entry& entry, Scope& scope);
  void define_placeholders(const FxNode& node, Scope& scope);
  [[noreturn]] void refuse_operator(const FxNode& node, const Scope& scope, std::string_view reason);
  void refuse(std::string_view reason);

  ops::Builder* builder_;  // Of the graph, or of the body of a loop within it.
  Symbols& symbols_;
  AliasSets* alias_sets_;
  std::vector<AliasSet*> operand_sets_;  // Of the current node.
  std::map<std::string_view, NewLayout> new_layouts_;
  std::unordered_set<std::string> autocast_devices_;  // Those for which it is on at the current node.
  VmapLowerer vmap_;
  int refusal_count_ = 0;
  std::vector<Refusal> refusals_;
  std::unordered_map<std::string, size_t> refusal_index_;
  std::vector<std::string_view> advice_;  // On the operators that have no lowering, each once.
};

}  // namespace wootz::pt2
