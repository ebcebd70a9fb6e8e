#pragma once

#include <functional>

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// Where each carried value lies in a Loop's result, and then its size.
Sizes carried_offsets(const Loop& loop);

// Calls visit(graph) for the bodies within a graph, each after its own, and last for the graph.
void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit);

}  // namespace wootz::ir
