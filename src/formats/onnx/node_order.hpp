#pragma once

#include <span>

#include "formats/onnx/model.hpp"

namespace wootz::onnx {

using Names = std::vector<std::string>;

// Puts each node after those that it reads, and leaves a sorted graph as it is. `captured` has, for each
// node, the names that its subgraphs read from outside. Gives the names that this graph reads from outside.
// Throws Error for a cycle, and for a name that is given twice.
Names sort_nodes(GraphProto& graph, std::span<const Names> captured);

}  // namespace wootz::onnx
