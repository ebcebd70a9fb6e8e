#pragma once

#include <unordered_set>

#include "pt2/lowering.hpp"

namespace wootz::pt2 {

// Lowers the nodes of an exported graph, and checks each result against the type that PyTorch recorded.
// It goes on past an operation that it cannot lower, so that the user learns of them all at once.
class GraphLowerer {
 public:
  GraphLowerer(ir::Builder& builder, Symbols& symbols) : builder_(builder), symbols_(symbols) {}

  // `scope` holds the graph's inputs, and gains every other value. Throws one Error that lists all refusals.
  void lower(Scope& scope);

 private:
  struct Refusal {
    std::string text;
    int count = 0;
  };

  void lower_nodes(Scope& scope);
  Results lower_node(const FxNode& node, const Scope& scope);
  Results lower_region(const FxNode& node, const Scope& scope, size_t body_index);
  void define(const Argument& output, const Entry& entry, Scope& scope);
  void define_placeholders(const FxNode& node, Scope& scope);
  void refuse(std::string_view reason);

  ir::Builder& builder_;
  Symbols& symbols_;
  std::vector<Refusal> refusals_;
  std::unordered_map<std::string, size_t> refusal_index_;
};

}  // namespace wootz::pt2
