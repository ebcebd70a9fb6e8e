#pragma once

#include "compiler/ir/graph.hpp"
#include "compiler/ir/text/weight_store.hpp"

namespace wootz::ir {

// The text form (docs/reference/ir.md), which parse() reads back with nothing lost. Large weights appear as
// the hash of their bytes. The entry points must share their provenance.
std::string print(const Graph& graph);
std::string print(const Module& module);
// The same text, and its large weights are saved too.
std::string print(const Module& module, WeightStore& weights);

// The graphs alone, for reading and comparing: no output maps, only the main source of each node, and no
// large weight is touched. It does not parse.
struct Listing {
  std::string text;
  std::vector<std::vector<uint32_t>> lines;  // lines[entry][node] is the node's line, counted from 1.
};
Listing listing(const Module& module);

}  // namespace wootz::ir
