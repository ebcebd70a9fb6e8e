#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// A symbol, and the axis of an input from which a call learns its value.
struct InputSymbol {
  LinearForm form;
  size_t input = 0;  // Into Graph::inputs.
  size_t axis = 0;
};

// Each symbol once, with the first axis that gives it.
std::vector<InputSymbol> input_symbols(const Graph& graph);

// The name and the range of a Measure's symbol. Throws Error if it is no plain symbol.
LinearForm symbol_of(const Measure& measure);

// Whether a size mentions only symbols that have a binding.
bool is_bound(const Size& size, const std::vector<Binding>& bindings);

}  // namespace wootz::ir
