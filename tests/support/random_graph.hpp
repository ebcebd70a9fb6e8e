#pragma once

#include "ir/graph.hpp"

namespace wootz::test {

// A small float32 graph of views, pointwise operations, reductions, contractions, indexing and writes to
// state and inputs. Its sizes may use the symbol "n", from 1 to 40. Its values stay near 1, so that rounding
// does too.
ir::Graph random_graph(uint32_t seed);

// WOOTZ_RANDOM_GRAPHS, for a longer run than the usual count.
uint32_t random_graph_count(uint32_t usual);

}  // namespace wootz::test
