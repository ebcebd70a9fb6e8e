#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace wootz::passes {

enum class Need : uint8_t {
  none,
  operand,  // Of another node that is needed.
  result,
};

// The value of each node that is needed as a result, by node number. They must depend on no input or size.
// Unconnected work, as on different weights, is shared among the threads.
std::vector<Array> constant_values(const ir::Graph& graph, const std::vector<Need>& needs);

}  // namespace wootz::passes
