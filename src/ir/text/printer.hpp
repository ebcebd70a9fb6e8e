#pragma once

#include "ir/graph.hpp"
#include "ir/text/weight_store.hpp"

namespace wootz::ir {

// The text form, one node on a line. Weights appear by name, without their values.
std::string print(const Graph& graph);
std::string print(const Module& module);
// The same text, and its large weights are saved too.
std::string print(const Module& module, WeightStore& weights);

}  // namespace wootz::ir
