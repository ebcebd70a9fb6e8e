#include "compiler/passes/patterns/scores.hpp"

#include <algorithm>
#include <limits>

#include "base/joined.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::passes::patterns {

using namespace ops;

namespace {

bool scales(ScalarOp op) { return op == ScalarOp::mul || op == ScalarOp::div; }

// Nothing if the primitive cannot do this to its operand `index`.
std::optional<Adjustment> as_adjustment(const Node& node, size_t index) {
  using enum ScalarOp;
  const ScalarOp op = node.as<Pointwise>()->op;
  if (op == select && index > 0)
    return Adjustment{op, node.operands[3 - index], node.operands[0], index == 1};
  if (op == add || op == mul || ((op == sub || op == div) && index == 0))
    return Adjustment{op, node.operands[1 - index]};
  return std::nullopt;
}

// A select is no addition: it also hides a score that is NaN, and a row that it fills has equal weights. So
// the primitive must tell from an element of the mask which of the two it stands for. Nothing if it cannot.
std::optional<float> find_replacement_limit(Context& context, const std::vector<Adjustment>& adjustments) {
  Interval added = {0, 0};
  std::optional<Interval> replacing;
  const auto selects = [](const Adjustment& adjustment) { return adjustment.op == ScalarOp::select; };
  if (std::ranges::none_of(adjustments, selects)) return -HUGE_VALF;
  for (const Adjustment& adjustment : adjustments) {
    const Interval operand = context.bounds(adjustment.operand);
    if (selects(adjustment)) {
      replacing = hull(replacing.value_or(operand), operand);
    } else {
      added = combined(adjustment.op, added, operand);
      if (replacing) replacing = combined(adjustment.op, *replacing, operand);
    }
  }
  const double highest = replacing.value_or(Interval()).high;
  if (!(highest <= -1)) return std::nullopt;
  // A power of two leaves room for rounding, and seldom changes with the weights.
  const float limit =
      highest == -HUGE_VAL ? std::numeric_limits<float>::lowest() : -std::ldexp(0.5F, std::ilogb(highest));
  const bool has_room = added.low >= (highest == -HUGE_VAL ? limit : limit / 2);
  return has_room ? std::optional(limit) : std::nullopt;
}

}  // namespace

bool is_moderate_factor(ScalarOp op, Interval factor) {
  constexpr double largest = 0x1p16;
  if (op == ScalarOp::div) factor = combined(op, {1, 1}, factor);
  return factor.low >= -largest && factor.high <= largest;
}

std::variant<Scores, Declined> find_scores(Context& context, NodeId logits) {
  constexpr int most_nodes = 128;  // So that the pass takes linear time.
  const Graph& graph = context.graph();
  Scores scores{context.product_in(logits)};
  const Shape& shape = graph[scores.product].type.shape;
  int nodes = 0;
  for (NodeId id = logits; id != scores.product;) {
    if (++nodes > most_nodes) return Declined{"its scores go through too many operations"};
    const Node& node = graph[id];
    size_t index = 0;
    while (context.product_in(node.operands[index]) == no_node) ++index;
    id = node.operands[index];
    if (node.is<View>() || node.is(ScalarOp::copy)) continue;
    if (node.is(ScalarOp::convert))
      return Declined{fmt::format("its scores are converted to {}", graph[id].type.dtype)};
    const std::optional<Adjustment> adjustment = as_adjustment(node, index);
    if (!adjustment) return Declined{fmt::format("its scores go through {}", name_of(node.op))};
    if (scales(adjustment->op)) {
      if (!is_moderate_factor(adjustment->op, context.bounds(adjustment->operand)))
        return Declined{"the scale of its scores may be huge or not finite"};
      const Node& factor = graph[adjustment->operand];
      if (!factor.is<Fill>() &&
          (factor.type.shape.back() != shape.back() || access_of(factor).strides.back() != 0))
        return Declined{"the scale of its scores changes from key to key"};
    }
    scores.adjustments.push_back(*adjustment);
  }
  std::ranges::reverse(scores.adjustments);
  const std::optional<float> limit = find_replacement_limit(context, scores.adjustments);
  if (!limit)
    return Declined{"what replaces its hidden scores may be no lower than what is added to the others"};
  scores.replaces_below = *limit;
  return scores;
}

ScalesAndMask build_adjustments(Context& context, const Scores& scores, Value queries, const Shape& shape) {
  ScalesAndMask result{.queries = queries};
  std::optional<Value>& mask = result.mask;
  for (const auto& [op, id, condition, keeps_if] : scores.adjustments) {
    const Term term(context.graph(), id, shape);
    const Value operand = context.distinct_values_of(term);
    if (op == ScalarOp::select) {
      const Value test = context.distinct_values_of({context.graph(), condition, shape});
      const Value kept = mask ? *mask : context.builder().fill({DType::f32, {}}, 0);
      mask = keeps_if ? select(test, kept, operand) : select(test, operand, kept);
    } else if (mask) {
      mask = pointwise(op, {*mask, operand});
    } else if (!scales(op)) {
      mask = op == ScalarOp::add ? operand : -operand;
    }
    if (!scales(op)) continue;
    if (const std::optional<double> number = term.literal()) {
      result.scale = op == ScalarOp::mul ? result.scale * *number : result.scale / *number;
    } else {
      const Node& factor = context.graph()[id];
      const Value column = view(context.value_of(factor.operands[0]),
                                joined(without_last(factor.type.shape), {1}), access_of(factor));
      result.queries = pointwise(op, {result.queries, reshape(column, joined(without_last(shape), {1}))});
    }
  }
  if (mask) mask = broadcast_to(*mask, shape);
  return result;
}

}  // namespace wootz::passes::patterns
