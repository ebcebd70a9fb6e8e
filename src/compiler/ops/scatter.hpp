#pragma once

#include <algorithm>

#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"

// Writing, or combining, at positions along one axis. A tensor of rank 0 counts as one element along one
// axis.
namespace wootz::ops {

// Each of `values` goes where `index`, of the same shape, says along an axis of `base`.
struct Writes {
  Value base;
  int axis = 0;
  Value index;
  Value values;
  bool wraps = false;  // An index may count from the end.

  // The last write to a place wins, unless they are added to it.
  Value applied(bool accumulates) const { return scatter_into(base, values, accumulates); }

  Value scatter_into(Value target, Value written, bool accumulates) const {
    Selection selection = select_along_axis(target, axis, index);
    selection.indexed[0].wraps = wraps;
    return scatter(target, selection, written, accumulates);
  }
};

// One for each element of `index`, of a number or of the corner of `values` that `index` covers.
inline Writes element_writes(Value base, int axis, Value index, Value values) {
  Builder& builder = base.builder();
  base = with_an_axis(base);
  index = with_an_axis(index);
  if (product(index.shape()) == 0) {  // Then its shape and dtype may be any.
    const Shape none(base.rank(), 0);
    return {base, axis, builder.fill({DType::i64, none}, 0), builder.fill({base.dtype(), none}, 0)};
  }
  if (values.rank() == 0) return {base, axis, index, broadcast_to(values, index.shape())};
  for (int i = 0; i < std::min(values.rank(), index.rank()); ++i) {
    guard_within(builder, index.extent(i), 0, values.extent(i), "the index's size");
    values = slice(values, i, 0, index.extent(i));
  }
  return {base, axis, index, assume_shape(values, index.shape(), "the sizes of src and index")};
}

// Of whole slices, one for each element of `index`.
inline Writes slice_writes(Value base, int axis, Value index, Value values) {
  base = with_an_axis(base);
  index = flattened(index);
  Shape shape = base.shape();
  Shape along(base.rank(), 1);
  shape[base.axis(axis)] = along[base.axis(axis)] = index.extent(0);
  return {base, axis, broadcast_to(reshape(index, along), shape), broadcast_to(values, shape)};
}

namespace detail {

inline Writes with_rows(Writes writes, Value index, Value values) {
  writes.index = transpose(index, writes.axis, -1);
  writes.values = transpose(values, writes.axis, -1);
  return writes;
}

inline Writes with_extreme_last(const Writes& writes, ScalarOp op) {
  const Value values = transpose(writes.values, writes.axis, -1);
  // NaN must come last either way, so floats are negated where others are sorted in reverse.
  const bool negates = op == ScalarOp::min && is_float(values.dtype());
  const Value order =
      sorted_positions(negates ? -values : values, values.extent(-1), op == ScalarOp::min && !negates);
  return with_rows(writes, picked(transpose(writes.index, writes.axis, -1), order), picked(values, order));
}

inline Writes with_product_last(const Writes& writes) {
  const Value unsorted = transpose(writes.index, writes.axis, -1);
  const Value order = sorted_positions(unsorted, unsorted.extent(-1), false);
  const Value index = picked(unsorted, order);
  const auto extend = [](Value distance, const Values& products, const Values& indices) -> Values {
    const Value places = places_in_rows(indices[0]);
    const Value exists = distance <= places;
    const Value earlier = select(exists, places - distance, places);
    const Value joins = exists & equals(picked(indices[0], earlier), indices[0]);
    return {select(joins, picked(products[0], earlier) * products[0], products[0])};
  };
  const Value factors = picked(transpose(writes.values, writes.axis, -1), order);
  return with_rows(writes, index, by_doubling(index.extent(-1) - 1, {factors}, {index}, extend)[0]);
}

inline Value sum_of_writes(const Writes& writes, bool includes_self) {
  const Value start =
      includes_self ? writes.base : writes.scatter_into(writes.base, like(writes.values, 0), false);
  return writes.scatter_into(start, writes.values, true);
}

inline Value mean_of_writes(const Writes& writes, bool includes_self) {
  Builder& builder = writes.base.builder();
  const Value counts =
      writes.scatter_into(builder.fill({DType::i64, writes.base.shape()}, includes_self ? 1 : 0),
                          builder.fill({DType::i64}, 1), true);
  const Value total = sum_of_writes(writes, includes_self);
  const Value divisor = convert(maximum(counts, like(counts, 1)), total.dtype());
  return is_float(total.dtype()) ? total / divisor : floor_divide(total, divisor);
}

}  // namespace detail

enum class Combination : uint8_t { sum, mean, product, min, max };

// Combines the writes to each place, and with `includes_self` also what was there. It is widened.
inline Value scatter_reduce(Writes writes, Combination how, bool includes_self) {
  writes.base = widen(writes.base);
  writes.values = widen(writes.values);
  if (how == Combination::sum) return detail::sum_of_writes(writes, includes_self);
  if (how == Combination::mean) return detail::mean_of_writes(writes, includes_self);
  const bool multiplies = how == Combination::product;
  const ScalarOp extreme = how == Combination::max ? ScalarOp::max : ScalarOp::min;
  writes = multiplies ? detail::with_product_last(writes) : detail::with_extreme_last(writes, extreme);
  const Value base = writes.base;
  if (!includes_self) return writes.applied(false);
  if (multiplies) return base * writes.scatter_into(like(base, 1), writes.values, false);
  return pointwise(extreme, {base, writes.applied(false)});
}

}  // namespace wootz::ops
