#include "frontends/onnx/least_sizes.hpp"

#include "base/error.hpp"
#include "compiler/ir/input_symbols.hpp"

namespace wootz::onnx {
namespace {

// Of one guard for one value each, in all.
constexpr int most_trials = 1 << 16;

bool holds(const ir::Size& condition, const std::vector<ir::Binding>& bindings) {
  try {
    return ir::evaluate(condition, bindings) != 0;
  } catch (const Error&) {
    return false;  // It divides by zero, as the call would.
  }
}

}  // namespace

DimensionRanges raised_ranges(const ir::Graph& graph) {
  DimensionRanges ranges;
  int trials = 0;
  for (const ir::InputSymbol& input : ir::input_symbols(graph)) {
    const ir::Range range = input.form.range;
    std::vector<ir::Binding> least = {{input.form.symbol, range.min}};
    std::vector<ir::Size> conditions;
    for (const ir::Guard& guard : graph.guards) {
      if (++trials < most_trials && ir::is_bound(guard.condition, least))
        conditions.push_back(guard.condition);
    }
    const auto rules_out = [&](const ir::Size& condition) {
      return ++trials < most_trials && !holds(condition, least);
    };
    while (least[0].value + 1 < range.max && std::ranges::any_of(conditions, rules_out)) ++least[0].value;
    if (least[0].value > range.min) ranges[input.form.symbol] = {least[0].value, range.max};
  }
  return ranges;
}

}  // namespace wootz::onnx
