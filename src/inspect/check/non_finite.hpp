#pragma once

#include "compiler/ir/interpreter.hpp"

namespace wootz::inspect {

// Where a NaN or an infinity began.
struct NonFinite {
  // The node that made it, or else the first that read it from an input or a weight.
  ir::NodeId node = ir::no_node;
  std::string what;  // "makes a NaN from finite operands"
};

struct NonFiniteTrace {
  // The first that reaches an output, a written value, or an integer result such as that of an argmax.
  std::optional<NonFinite> harmful;
  // Without one, the first that an operation gives but that goes no further.
  std::optional<NonFinite> harmless;
  ir::Results results;
};

// Interprets the graph, and follows each NaN and infinity from its cause. A -inf that the model spells out is
// a mask, and never a cause. A -inf in a weight or an input is one only if it reaches a result as it is.
NonFiniteTrace trace_non_finite(const ir::Graph& graph, const std::vector<Array>& inputs);

}  // namespace wootz::inspect
