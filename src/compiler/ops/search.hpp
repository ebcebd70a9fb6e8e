#pragma once

#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"

// Finding each element's place among others. Both have one dtype.
namespace wootz::ops {
namespace detail {

// The first position in each row of `sequence` whose element is `too_far` for the wanted one, or else the
// row's length. It probes where PyTorch does, so the two agree even if the row is not in order.
inline Value bisect(Value sequence, Value wanted, Value (*too_far)(Value element, Value wanted)) {
  Builder& builder = sequence.builder();
  const Size& length = sequence.extent(-1);
  const auto halve = [&](Value /*distance*/, const Values& bounds, const Values& seen) -> Values {
    const Value low = bounds[0];
    const Value high = bounds[1];
    const Value middle = (low + high) / like(low, 2);
    const Value is_open = low < high;
    const Value goes_left = too_far(picked(seen[0], select(is_open, middle, like(low, 0))), seen[1]);
    return {select(goes_left, low, minimum(middle + 1, high)), select(goes_left, middle, high)};
  };
  const Values bounds = {builder.fill_size(wanted.shape(), 0), builder.fill_size(wanted.shape(), length)};
  return by_doubling(length, bounds, {never_empty(sequence, -1), wanted}, halve)[0];
}

inline Value is_above(Value element, Value wanted) { return wanted < element; }

inline Value is_at_least(Value element, Value wanted) { return wanted <= element; }

inline Value is_not_below(Value element, Value wanted) { return ~(element < wanted); }

}  // namespace detail

// Where each of `wanted` goes to keep its row of `sequence`, or the only one, in order: before the elements
// that equal it, or after them.
inline Value search_sorted(Value sequence, Value wanted, bool after_equals) {
  return detail::bisect(sequence, wanted, after_equals ? detail::is_above : detail::is_at_least);
}

// Whether the vector `set` has each element.
inline Value is_among(Value x, Value set) {
  // Up to here, comparing with each is quicker than sorting them.
  constexpr int64_t few = 64;
  const Size& count = set.extent(0);
  if (always(max(less_equal(count, few), less_equal(product(x.shape()), few))))
    return reduce(ScalarOp::max, equals(unsqueeze(x, -1), set), {-1}, false);

  const Value sorted = picked(set, sorted_positions(set, count, false));
  const Value place = detail::bisect(sorted, x, detail::is_not_below);
  const Value exists = place < x.builder().fill_size({}, count);
  const Value found = picked(never_empty(sorted, 0), select(exists, place, like(place, 0)));
  return exists & equals(found, x);
}

}  // namespace wootz::ops
