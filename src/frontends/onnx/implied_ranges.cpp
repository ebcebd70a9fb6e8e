#include "frontends/onnx/implied_ranges.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "frontends/onnx/size_formula.hpp"

namespace wootz::onnx {
namespace {

using ir::Range;
using ir::Size;

// A higher bound would simplify nothing, and would only be taken for the size of a real call.
constexpr int64_t highest_useful_bound = 1 << 20;

Size with_symbol_replaced(const Size& size, const std::string& symbol, const Size& replacement) {
  const auto replaced = [&](const Size& part) { return with_symbol_replaced(part, symbol, replacement); };
  Size sum = size.constant_term();
  for (const ir::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const auto& factor : term.factors) {
      if (factor->symbol.empty()) {
        product = product * ir::apply(factor->op, replaced(factor->a), replaced(factor->b));
      } else {
        product =
            product * (factor->symbol == symbol ? replacement : Size::symbol(factor->symbol, factor->range));
      }
    }
    sum = sum + product;
  }
  return sum;
}

bool fails_throughout(const Size& condition, const std::string& symbol, Range range) {
  try {
    const Size values = range.min == range.max ? Size(range.min) : Size::symbol(symbol, range);
    return with_symbol_replaced(condition, symbol, values) == 0;
  } catch (const Error&) {
    return false;  // It divides by zero, which is for the call to report.
  }
}

// By bisection, from a bound for which `fails` is true towards one for which it is not.
int64_t last_that_fails(int64_t failing, int64_t passing, const auto& fails) {
  while (std::abs(passing - failing) > 1) {
    const int64_t middle = std::midpoint(failing, passing);
    (fails(middle) ? failing : passing) = middle;
  }
  return failing;
}

Range narrowed_by(const Size& condition, const std::string& symbol, Range range) {
  const auto fails_up_to = [&](int64_t bound) {
    return fails_throughout(condition, symbol, {range.min, bound});
  };
  const auto fails_from = [&](int64_t bound) {
    return fails_throughout(condition, symbol, {bound, range.max});
  };
  if (fails_up_to(range.min)) range.min = last_that_fails(range.min, range.max, fails_up_to) + 1;
  const int64_t high = std::min(range.max, highest_useful_bound);
  if (high > range.min && fails_from(high)) range.max = last_that_fails(high, range.min, fails_from) - 1;
  return range;
}

}  // namespace

DimensionRanges implied_ranges(const ir::Graph& graph) {
  DimensionRanges ranges;
  for (const ir::InputSymbol& input : ir::input_symbols(graph)) ranges[input.form.symbol] = input.form.range;
  DimensionRanges narrowed;
  for (const ir::Guard& guard : graph.guards) {
    for (const auto& [symbol, declared] : Ingredients(guard.condition).symbols) {
      const auto found = ranges.find(symbol);
      if (found == ranges.end() || found->second.min == found->second.max) continue;
      const Range before = found->second;
      const Range after = found->second = narrowed_by(guard.condition, symbol, before);
      if (after.min != before.min || after.max != before.max) narrowed[symbol] = after;
    }
  }
  return narrowed;
}

}  // namespace wootz::onnx
