#pragma once

#include <functional>

#include "compiler/ir/graph.hpp"

namespace wootz::test {

// A small graph of views, pointwise operations in every dtype, reductions, contractions, indexing, control
// flow, and writes to state and inputs. Its sizes may use the symbol "n", from 1 to 40. Its floats stay near
// 1, so that rounding does too.
ir::Graph random_graph(uint32_t seed);

// A graph like that seed's, and as much simpler as can be while `fails` stays true of it.
ir::Graph shrunk_graph(uint32_t seed, const std::function<bool(const ir::Graph&)>& fails);

// Makes each node a source operation of its own.
ir::Graph with_sources(ir::Graph graph);

// The usual count of seeds, or those that WOOTZ_RANDOM_GRAPHS=FIRST-LAST asks for. Gives every `step`th.
std::vector<uint32_t> random_graph_seeds(uint32_t usual, uint32_t step = 1);

}  // namespace wootz::test
