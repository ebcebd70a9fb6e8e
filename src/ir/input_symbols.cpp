#include "ir/input_symbols.hpp"

#include <unordered_set>

namespace wootz::ir {

std::vector<InputSymbol> input_symbols(const Graph& graph) {
  std::vector<InputSymbol> symbols;
  std::unordered_set<std::string> seen;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Shape& shape = graph[graph.inputs[input]].type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<LinearForm> form = linear_form(shape[axis]);
      if (!form || !seen.insert(form->symbol).second) continue;
      symbols.push_back({*form, shape[axis].terms().front().factors.front()->range, input, axis});
    }
  }
  return symbols;
}

}  // namespace wootz::ir
