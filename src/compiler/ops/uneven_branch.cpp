#include "compiler/ops/uneven_branch.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/generator.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::ops {
namespace {

// An extent of a result, as each branch has it and as the graph around them does.
struct UnevenExtent {
  Size if_true;
  Size if_false;
  std::optional<Size> chosen = std::nullopt;

  Size measured(Value number) const {
    const Range a = if_true.range();
    const Range b = if_false.range();
    return measure(number,
                   {std::max<int64_t>(std::min(a.min, b.min), 0), std::max<int64_t>({a.max, b.max, 0})});
  }
  Size formula(const Size& condition) const {
    const Size difference = if_true - if_false;
    return difference.is_static() && if_false.is_static()
               ? if_false + condition * difference
               : max(condition * if_true, (1 - condition) * if_false);
  }
};

bool may_divide_by_zero(const Size& size) {
  return std::ranges::any_of(size.terms(), [](const Term& term) {
    return std::ranges::any_of(term.factors, [](const std::shared_ptr<const Factor>& factor) {
      const bool divides = factor->op == SizeOp::floor_divide || factor->op == SizeOp::remainder;
      return (divides && factor->b.range().min <= 0) || may_divide_by_zero(factor->a) ||
             may_divide_by_zero(factor->b);
    });
  });
}

}  // namespace

Values uneven_branch(Value condition, const std::optional<Size>& known, const Subgraph& if_true,
                     const Subgraph& if_false) {
  Builder& builder = condition.builder();
  const Values captured = joined(if_true.captured, if_false.captured);
  const Branch run_true = [&](Builder& body, const Values& seen) {
    return inline_subgraph(body, if_true, {}, {seen.begin(), seen.begin() + std::ssize(if_true.captured)});
  };
  const Branch run_false = [&](Builder& body, const Values& seen) {
    return inline_subgraph(body, if_false, {}, {seen.begin() + std::ssize(if_true.captured), seen.end()});
  };

  std::vector<UnevenExtent> extents;
  const auto extent_at = [&](size_t result, size_t axis) -> UnevenExtent& {
    const Size& a = if_true.result(result).shape[axis];
    const Size& b = if_false.result(result).shape[axis];
    const auto found = std::ranges::find_if(
        extents, [&](const UnevenExtent& extent) { return extent.if_true == a && extent.if_false == b; });
    return found != extents.end() ? *found : extents.emplace_back(UnevenExtent{a, b});
  };
  for (size_t i = 0; i < if_true.result_count(); ++i) {
    for (size_t axis = 0; axis < if_true.result(i).shape.size(); ++axis) extent_at(i, axis);
  }

  // Only its own branch may evaluate a size that can fail.
  const auto is_safe = [&](const Size& size) {
    return has_symbols_of(builder, size) && !may_divide_by_zero(size);
  };
  std::vector<UnevenExtent*> hidden;
  for (UnevenExtent& extent : extents) {
    if (extent.if_true == extent.if_false) {
      extent.chosen = extent.if_true;
    } else if (!is_safe(extent.if_true) || !is_safe(extent.if_false)) {
      hidden.push_back(&extent);
    } else if (known) {
      extent.chosen = extent.formula(*known);
    } else {
      extent.chosen = extent.measured(select(condition, builder.fill_size({}, max(extent.if_true, 0)),
                                             builder.fill_size({}, max(extent.if_false, 0))));
    }
  }
  if (!hidden.empty()) {
    require(
        std::ranges::none_of(if_true.graph.nodes, draws) && std::ranges::none_of(if_false.graph.nodes, draws),
        "a branch whose sizes depend on data cannot draw random numbers; draw them before it");
    const auto sizes_of = [&](const Branch& run, Size UnevenExtent::* side) {
      return [&hidden, &run, side](Builder& body, const Values& seen) {
        run(body, seen);
        Values sizes;
        for (const UnevenExtent* extent : hidden) sizes.push_back(body.fill_size({}, extent->*side));
        return sizes;
      };
    };
    const Values sizes =
        branch(condition, std::vector(hidden.size(), Type{DType::i64}), captured,
               sizes_of(run_true, &UnevenExtent::if_true), sizes_of(run_false, &UnevenExtent::if_false));
    for (size_t i = 0; i < hidden.size(); ++i) hidden[i]->chosen = hidden[i]->measured(sizes[i]);
  }

  std::vector<Type> types;
  for (size_t i = 0; i < if_true.result_count(); ++i) {
    Shape& shape = types.emplace_back(if_true.result(i)).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = *extent_at(i, axis).chosen;
  }
  return branch(condition, types, captured, run_true, run_false);
}

}  // namespace wootz::ops
