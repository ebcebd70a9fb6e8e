#pragma once

#include "ir/graph.hpp"

namespace wootz::ir {

// The text form, one node on a line. Weights appear by name, without their values.
std::string print(const Graph& graph);
std::string print(const Module& module);

}  // namespace wootz::ir
