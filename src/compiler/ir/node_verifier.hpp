#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// The verifier's rules for each primitive. The node's operands must exist. Throws Error with the reason
// alone.
void verify_node(const Graph& graph, const Node& node);

// A condition on sizes that a node needs in order to be valid in a call.
struct Assumption {
  Size condition;
  std::string_view reason;
};
// All of them, proved or not, for a node that verify_node() accepts.
std::vector<Assumption> assumptions_of(const Graph& graph, const Node& node);

// Throws Error if the dtypes or ranks differ, or two sizes can never be equal. `what` reads like "operand 1".
void require_type(const Type& actual, const Type& expected, std::string_view what);

}  // namespace wootz::ir
