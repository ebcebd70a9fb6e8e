#pragma once

#include <vector>

#include "compiler/ir/graph.hpp"

namespace wootz::passes {

enum class Need : uint8_t {
  none,
  operand,  // Of another node that is needed.
  result,
};

// The value of each node that is needed as a result, by node number. No needed node may depend on an input or
// a size. Independent groups of nodes, such as each weight's packing, are evaluated in parallel.
std::vector<Array> constant_values(const ir::Graph& graph, const std::vector<Need>& needs);

}  // namespace wootz::passes
