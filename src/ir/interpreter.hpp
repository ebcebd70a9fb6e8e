#pragma once

#include <map>

#include "ir/graph.hpp"

// The meaning of the primitives, written as plainly as possible: the oracle for every kernel, and the
// constant folder. It shares no code with generated kernels.

namespace wootz::ir {

// One node's result. It never writes to an operand, and may share an operand's memory.
Array evaluate(const Node& node, const std::vector<Array>& operands,
               const std::vector<Binding>& bindings = {});

// Of an array that is not empty.
Scalar first_element(const Array& array);

// State by name. A name that is missing starts from its initial value.
using StateValues = std::map<std::string, Array>;

// Runs a graph and gives its outputs. Written state and written inputs are replaced, not overwritten.
// Throws Error for a wrong input, a failed guard or a failed check, naming the source operation.
std::vector<Array> interpret(const Graph& graph, std::vector<Array>& inputs, StateValues& state);
std::vector<Array> interpret(const Graph& graph, std::vector<Array> inputs);

}  // namespace wootz::ir
