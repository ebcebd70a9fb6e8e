#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir::text {

// Rewrites the assertions of text of version 1, so that nothing past the reader has to know their form. The
// graph may be at any stage, and stays valid for that stage.
void migrate_assertions(Graph& graph);

}  // namespace wootz::ir::text
