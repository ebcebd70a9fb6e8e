#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/selection.hpp"
#include "compiler/ops/shape.hpp"

// Turning equal elements into counts, and counts into equal elements.
namespace wootz::ops {

// A vector of `count` sums: each of `weights`, or the only one, is added where `bins` says.
inline Value tally(Value bins, const Size& count, Value weights) {
  return placed(bins.builder().fill({weights.dtype(), {count}}, 0), bins, weights, true);
}

// The same, with as many sums as the vector `bins` needs, or `fewest`.
inline Value bin_count(Value bins, Value weights, const Size& fewest) {
  const Value needed = reduce(ScalarOp::max, convert(bins, DType::i64), {0}, false) + 1;
  return tally(bins, measure(maximum(needed, bins.builder().fill_size({}, fewest)), {.min = 0}), weights);
}

// Bools along a new last axis. Each class is looked up first, so that one out of range is an error.
inline Value one_hot(Value x, const Size& count) {
  x.builder().guard(less(0, count), "num_classes is positive");
  const Value classes = x.builder().iota({count});
  return equals(unsqueeze(picked(classes, x), -1), classes);
}

namespace detail {

inline Value positions_by_count(Value repeats, const Size& total) {
  Builder& builder = repeats.builder();
  const Value ends = tally(scan(ScalarOp::add, repeats, 0), total + 1, builder.fill({DType::i64}, 1));
  return scan(ScalarOp::add, slice(ends, 0, 0, total), 0);
}

// The order of the columns of a matrix, with the first row deciding first: a stable sort by each row in turn.
inline Value lexicographic_order(Value keys) {
  Builder& builder = keys.builder();
  const Size& count = keys.extent(1);
  if (keys.extent(0) == 1) return sorted_positions(flattened(keys), count, false);
  const auto sort_by_row = [&](Builder& /*body*/, const Values& carried, const Values& seen) {
    const Value row = carried[1] + -1;
    const Value key = gather(seen[0], select_by_index(seen[0], 0, {row, carried[0]}, false));
    return Iteration{{picked(carried[0], sorted_positions(key, count, false)), row},
                     convert(row, DType::boolean)};
  };
  const Value rows = builder.fill_size({}, keys.extent(0));
  return loop(convert(rows, DType::boolean), {builder.iota({count}), rows}, {keys}, sort_by_row)[0];
}

// Equal edges ask for those of the data.
inline std::pair<Value, Value> histogram_edges(Value x, double lowest, double highest) {
  Value low = x.builder().fill({x.dtype()}, lowest);
  Value high = x.builder().fill({x.dtype()}, highest);
  if (lowest != highest) {
    require(lowest < highest && std::isfinite(highest - lowest), "min and max must be finite and in order");
    return {low, high};
  }
  const Value has_data = size_as(x.builder(), x.extent(0), DType::boolean);
  low = select(has_data, reduce(ScalarOp::min, x, {0}, false), low);
  high = select(has_data, reduce(ScalarOp::max, x, {0}, false), high);
  add_assertion(equals(low - low, high - high), std::nullopt, "the range of a histogram is finite");
  const Value margin = convert(equals(low, high), x.dtype());
  return {low - margin, high + margin};
}

}  // namespace detail

// How many floats lie in each of `bins` equal parts of a range, as int64. Equal ends stand for those of the
// data.
inline Value histogram(Value x, int64_t bins, double lowest, double highest) {
  require(bins > 0, "there must be at least one bin");
  x = flattened(x);
  const auto [low, high] = detail::histogram_edges(x, lowest, highest);
  const Value counts = (low <= x) & (x <= high);
  const Value bin = convert((x - low) * static_cast<double>(bins) / (high - low), DType::i64);
  const Value existing_bin = maximum(minimum(bin, x.builder().fill_size({}, bins - 1)), like(bin, 0));
  return tally(existing_bin, bins, convert(counts, DType::i64));
}

// 0, 1, 2..., each as often as the int64 vector `repeats` says. Their number is measured, unless it is given.
inline Value repeated_positions(Value repeats, const std::optional<Size>& count) {
  const Value smallest = reduce(ScalarOp::min, repeats, {0}, false);
  add_assertion(like(smallest, 0) <= smallest, smallest, "no number of repeats is negative");
  const Value total = reduce(ScalarOp::add, repeats, {0}, false);
  if (count)
    add_assertion(equals(total, total.builder().fill_size({}, *count)), total,
                  "the repeats sum to output_size");
  return detail::positions_by_count(repeats, count ? *count : measure(total, {.min = 0}));
}

// The rows and the columns, [2, count], of the elements that triangle() keeps. The caller answers for
// `count`.
inline Value triangle_indices(Builder& builder, const Shape& matrix, Triangle side, const Size& offset,
                              const Size& count) {
  const bool upper = side == Triangle::upper;
  const Value columns = builder.fill_size({}, matrix[1]);
  const Value diagonal = builder.iota({matrix[0]}) + builder.fill_size({}, offset);
  const Value edge = minimum(maximum(upper ? diagonal : diagonal + 1, like(diagonal, 0)), columns);
  const Value lengths = upper ? columns - edge : edge;
  const Value row = detail::positions_by_count(lengths, count);
  // Counted back from the end of its row.
  const Value column =
      places_in_rows(row) + picked((upper ? columns : edge) - scan(ScalarOp::add, lengths, 0), row);
  return stack({row, column}, 0);
}

struct Unique {
  Value slices;
  Value inverse;  // Which of them each slice of the input is.
  Value counts;
  Value firsts;  // Where each first appears in the input.
};

// The distinct slices along an axis, in order. If it does not sort, it merges only neighbours.
inline Unique unique(Value x, int axis, bool sorts) {
  Builder& builder = x.builder();
  axis = x.axis(axis);
  Shape others = x.shape();
  others.erase(others.begin() + axis);
  const Value keys = reshape(transpose(unsqueeze(x, -1), axis, -1), {product(others), x.extent(axis)});

  const Value order = sorts ? detail::lexicographic_order(keys) : builder.iota({x.extent(axis)});
  const Value in_order = sorts ? slices_at(keys, 1, order) : keys;
  const Value is_first = reduce(ScalarOp::max, starts_run(in_order), {0}, false);
  const Value firsts = picked(order, true_positions(is_first));
  const Value groups = running_count(is_first) + -1;
  const Value inverse = sorts ? placed(builder.undefined(groups.type()), order, groups, false) : groups;
  return {slices_at(x, axis, firsts), inverse, tally(groups, firsts.extent(0), builder.fill({DType::i64}, 1)),
          firsts};
}

// The same slices, in the order in which the input has them.
inline Unique by_first_appearance(const Unique& found, int axis) {
  const Value order = sorted_positions(found.firsts, found.firsts.extent(0), false);
  const Value ranks = placed(like(order, 0), order, places_in_rows(order), false);
  return {slices_at(found.slices, axis, order), picked(ranks, found.inverse), picked(found.counts, order),
          picked(found.firsts, order)};
}

}  // namespace wootz::ops
