#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::inspect {

// A graph that stands alone, and inputs for it.
struct Slice {
  ir::Graph graph;
  std::vector<Array> inputs;
  bool is_cut = false;  // Some input stands for operations that were left out.
};

// What computes `last`, going back at most `depth` source operations. What lies further back becomes inputs,
// with the values that it has in this call. Work on weights alone is kept, so that passes fold it as before.
Slice slice_before(const ir::Graph& graph, const std::vector<Array>& inputs, ir::NodeId last, uint32_t depth);

}  // namespace wootz::inspect
