#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir::text {

// Rewrites what only earlier releases printed, so that nothing past the reader has to know it. The graph may
// be at any stage, and stays valid for that stage.
void migrate(Graph& graph);

}  // namespace wootz::ir::text
