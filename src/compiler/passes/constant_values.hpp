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
// The same for one node.
Array constant_value(const ir::Graph& graph, ir::NodeId id);

// The large results that share no work with another, and so cost no more if they are evaluated apart.
std::vector<ir::NodeId> large_lone_results(const ir::Graph& graph, const std::vector<Need>& needs);
// A graph of a node and all that it depends on, which ends in that node.
ir::Graph recipe_of(const ir::Graph& graph, ir::NodeId id);
Array last_value(const ir::Graph& recipe);

// Whether a node could be evaluated at compile time, if its operands were known.
bool could_fold(const ir::Node& node);

}  // namespace wootz::passes
