#include "compiler/ir/input_symbols.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"

namespace wootz::ir {

std::vector<InputSymbol> input_symbols(const Graph& graph) {
  std::vector<InputSymbol> symbols;
  std::unordered_set<std::string> seen;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    const Shape& shape = graph[graph.inputs[input]].type.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::optional<LinearForm> form = linear_form(shape[axis]);
      if (!form || !seen.insert(form->symbol).second) continue;
      symbols.push_back({*form, input, axis});
    }
  }
  return symbols;
}

LinearForm symbol_of(const Measure& measure) {
  const std::optional<LinearForm> form = linear_form(measure.symbol);
  require(form && form->scale == 1 && form->offset == 0, "{} is not a symbol", measure.symbol);
  return *form;
}

bool is_bound(const Size& size, const std::vector<Binding>& bindings) {
  if (size.is_static()) return true;
  return std::ranges::all_of(size.terms(), [&](const Term& term) {
    return std::ranges::all_of(term.factors, [&](const std::shared_ptr<const Factor>& factor) {
      if (factor->symbol.empty()) return is_bound(factor->a, bindings) && is_bound(factor->b, bindings);
      return std::ranges::find(bindings, factor->symbol, &Binding::symbol) != bindings.end();
    });
  });
}

}  // namespace wootz::ir
