#pragma once

#include "compiler/ir/graph.hpp"

// What code generation relies on each pass for. A graph that was edited after that pass is held to it.
// Each takes a verified graph, and throws Error naming a node that falls short.

namespace wootz::passes {

void expect_merged_views(const ir::Graph& graph);
void expect_no_integer_conv(const ir::Graph& graph);
void expect_simplified(const ir::Graph& graph);
void expect_packed_filters(const ir::Graph& graph);
void expect_packed_weights(const ir::Graph& graph);
void expect_arranged_operands(const ir::Graph& graph);
void expect_arranged_unpadded_operands(const ir::Graph& graph);
void expect_no_concat(const ir::Graph& graph);
void expect_placed_in_memory(const ir::Graph& graph);
// Any marks will do that fusion could have made, or that leave more nodes apart.
void expect_fused(const ir::Graph& graph);

}  // namespace wootz::passes
