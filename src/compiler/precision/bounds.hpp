#pragma once

#include <cmath>

#include "compiler/ir/graph.hpp"

namespace wootz::precision {

// Each element of a value is NaN, or lies between these.
struct Bounds {
  double lowest = -HUGE_VAL;
  double highest = HUGE_VAL;
  bool or_minus_infinity = false;  // With which max pooling pads.
};

// For each node, whatever the inputs and weights. It knows the operations that make up activation functions
// and pooling.
std::vector<Bounds> find_bounds(const ir::Graph& graph);

}  // namespace wootz::precision
