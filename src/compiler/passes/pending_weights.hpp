#pragma once

#include <map>

#include "compiler/ir/graph.hpp"
#include "compiler/passes/by_content.hpp"

namespace wootz::passes {

// Weights that constant folding has left for later, so that a model need not be in memory both as it was read
// and as it is packed. Generated code never depends on a weight's values, so until then a graph or a program
// holds a placeholder: bytes of the right size that cannot be read.
class PendingWeights {
 public:
  // Gives the placeholder for the last node of a graph of constants. Equal recipes share one.
  Array add(ir::Graph recipe);

  bool contains(const Bytes& weight) const { return pending_.contains(weight.data()); }
  // What a placeholder stands for. Any other weight is given back.
  Bytes compute(const Bytes& weight) const;
  // The same, once, and it lets go of the weight's sources. After the last add(), threads may take different
  // weights at once.
  Bytes take(const Bytes& weight);
  // Replaces each placeholder, on several threads.
  void take_all(std::vector<Bytes>& weights);

 private:
  struct Pending {
    ir::Graph recipe;
    Array placeholder;
  };

  std::map<const std::byte*, Pending> pending_;  // By the address of the placeholder.
  std::multimap<std::string_view, const Pending*, ByContent> by_largest_source_;
};

}  // namespace wootz::passes
