#pragma once

#include <cmath>

#include "compiler/ir/scalar.hpp"
#include "compiler/ops/arithmetic.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"

// Sorts, and the statistics of a sorted axis. Equal elements keep their order, and NaN is the largest. The
// results keep the axis, and a tensor of rank 0 counts as one element along one axis.
namespace wootz::ops {
namespace detail {

// Swaps an axis with the last one, which also undoes that.
inline Value swapped_with_last(Value x, int axis) { return transpose(with_an_axis(x), axis, -1); }

inline void guard_rows_not_empty(Value rows) {
  rows.builder().guard(less(0, rows.extent(-1)), "the axis to reduce is not empty");
}

// The elements at `positions` in each row, and those positions, with the last axis back at `axis`.
inline ValuesAndIndices chosen_in_rows(Value rows, Value positions, int axis) {
  return {swapped_with_last(picked(rows, positions), axis), swapped_with_last(positions, axis)};
}

// Of the lower middle element, or of the first NaN.
inline Value median_position(Value rows, bool skips_nan) {
  const Value length = rows.builder().fill_size({}, rows.extent(-1));
  const Value numbers = length - count_in_rows(is_nan(rows));
  const auto middle = [](Value count) { return (count + -1) / like(count, 2); };
  const Value rank = skips_nan ? middle(select(convert(numbers, DType::boolean), numbers, length))
                               : select(numbers < length, numbers, middle(length));
  return ranked_positions(rows, rank);
}

}  // namespace detail

// The first `k` in sorted order.
inline ValuesAndIndices top_k(Value x, int axis, const Size& k, bool descending) {
  const Value rows = detail::swapped_with_last(x, axis);
  guard_within(x.builder(), k, 0, rows.extent(-1), "k");
  return detail::chosen_in_rows(rows, sorted_positions(rows, k, descending), axis);
}

inline ValuesAndIndices sort(Value x, int axis, bool descending) {
  const Value rows = detail::swapped_with_last(x, axis);
  return detail::chosen_in_rows(rows, sorted_positions(rows, rows.extent(-1), descending), axis);
}

// The smallest is the first.
inline ValuesAndIndices kth_smallest(Value x, int axis, const Size& k) {
  const Value rows = detail::swapped_with_last(x, axis);
  guard_within(x.builder(), k, 1, rows.extent(-1), "k");
  return detail::chosen_in_rows(rows, ranked_positions(rows, x.builder().fill_size({1}, k - 1)), axis);
}

// The lower middle element. Unless NaN is skipped, the first one wins.
inline ValuesAndIndices median(Value x, int axis, bool skips_nan) {
  const Value rows = detail::swapped_with_last(x, axis);
  detail::guard_rows_not_empty(rows);
  return detail::chosen_in_rows(rows, detail::median_position(rows, skips_nan), axis);
}

// The same of all elements, with rank 0. It is NaN if there are none.
inline Value median_of_all(Value x, bool skips_nan) {
  const Value all = never_empty(flattened(x), 0, make_scalar(x.dtype(), NAN));
  return reshape(picked(all, detail::median_position(all, skips_nan)), {});
}

// The last occurrence of the smallest of the most frequent values.
inline ValuesAndIndices most_frequent(Value x, int axis) {
  const Value rows = detail::swapped_with_last(x, axis);
  detail::guard_rows_not_empty(rows);
  const Value order = sorted_positions(rows, rows.extent(-1), false);
  const Value places = places_in_rows(rows);
  const Value run_start = scan(ScalarOp::max, select(starts_run(picked(rows, order)), places, 0), -1);
  return detail::chosen_in_rows(rows, picked(order, arg_reduce(ScalarOp::max, places - run_start, -1, true)),
                                axis);
}

// What a quantile is where it falls between two elements.
enum class Between : uint8_t { linear, lower, higher, nearest, midpoint };

namespace detail {

inline Value at_fractional_ranks(Value rows, Value ranks, Between how) {
  const auto elements = [&](Value whole) {
    return picked(rows, ranked_positions(rows, convert(whole, DType::i64)));
  };
  const Value below = pointwise(ScalarOp::floor, {ranks});
  const Value above = pointwise(ScalarOp::ceil, {ranks});
  if (how == Between::lower) return elements(below);
  if (how == Between::higher) return elements(above);
  if (how == Between::nearest) return elements(round(ranks));
  const Size& count = ranks.extent(-1);
  const Value both = elements(concat({below, above}, -1));
  const Value start = slice(both, -1, 0, count);
  const Value weight = how == Between::linear ? convert(ranks - below, rows.dtype()) : like(start, 0.5);
  return lerp(start, slice(both, -1, count, count), weight);
}

}  // namespace detail

// [fractions, the other axes...], for a vector of fractions from 0 to 1.
inline Value quantiles(Value x, int axis, Value fractions, Between how, bool skips_nan) {
  axis = x.axis(axis);
  const Value rows = pick(transpose(unsqueeze(x, -1), axis, -1), axis, 0);
  detail::guard_rows_not_empty(rows);
  const Value q = convert(fractions, DType::f64);
  add_assertion(reduce_all(ScalarOp::min, (like(q, 0) <= q) & (q <= like(q, 1))), std::nullopt,
                "q is from 0 to 1");

  const Value last = x.builder().fill_size({}, rows.extent(-1) - 1);
  const Value nans = count_in_rows(is_nan(rows));
  Value ranks = q * convert(maximum(last - nans, like(nans, 0)), q.dtype());
  if (!skips_nan) ranks = select(convert(nans, DType::boolean), convert(last, q.dtype()), ranks);
  return move_axis(detail::at_fractional_ranks(rows, ranks, how), -1, 0);
}

}  // namespace wootz::ops
