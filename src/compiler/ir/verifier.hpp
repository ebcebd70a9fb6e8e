#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// Checks all that op.hpp and graph.hpp promise, in one walk. Throws Error naming the node and its source
// line. Sizes that must agree are refused only when they can never agree, since a guard may make them equal.
void verify(const Graph& graph);
void verify(const Module& module);

}  // namespace wootz::ir
