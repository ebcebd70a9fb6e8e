#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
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
  Value applied(bool accumulates) const { return scatter(base, selection(), values, accumulates); }

  Selection selection() const {
    Selection selection = select_along_axis(base, axis, index);
    selection.indexed[0].wraps = wraps;
    return selection;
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

inline Value combine_writes(const Writes& writes, ScalarOp op, bool includes_self) {
  const Selection selection = writes.selection();
  Value start = writes.base;
  // Unlike the identity, one of the values themselves does for min and max in every dtype.
  if (!includes_self && (op == ScalarOp::min || op == ScalarOp::max)) {
    start = scatter(start, selection, writes.values, false);
  } else if (!includes_self) {
    start = scatter(start, selection, like(writes.values, op == ScalarOp::mul ? 1 : 0), false);
  }
  return scatter_with(op, start, selection, writes.values);
}

// For each place, as int64. Along an axis that repeats the indices it has size 1.
inline Value count_writes(Writes writes) {
  Shape shape = writes.base.shape();
  const Sizes strides = access_of(writes.index.node()).strides;
  for (int axis = 0; axis < writes.index.rank() && axis < writes.base.rank(); ++axis) {
    if (axis == writes.base.axis(writes.axis) || strides[axis] != 0) continue;
    if (writes.index.extent(axis) != shape[axis] || shape[axis].range().min == 0) continue;
    writes.index = slice(writes.index, axis, 0, 1);
    shape[axis] = 1;
  }
  writes.base = writes.base.builder().fill({DType::i64, shape}, 0);
  writes.values = like(convert(writes.index, DType::i64), 1);
  return writes.applied(true);
}

inline Value mean_of_writes(Writes writes, bool includes_self) {
  const Value base = writes.base;
  const Value counts = count_writes(writes) + (includes_self ? 1 : 0);
  if (!includes_self) writes.base = like(base, 0);
  const Value total = writes.applied(true);
  const Value divisor = convert(maximum(counts, like(counts, 1)), total.dtype());
  const Value mean = is_float(total.dtype()) ? total / divisor : floor_divide(total, divisor);
  return includes_self ? mean : select(counts > 0, mean, base);
}

}  // namespace detail

enum class Combination : uint8_t { sum, mean, product, min, max };

// Combines the writes to each place, and with `includes_self` also what was there. It is widened.
inline Value scatter_reduce(Writes writes, Combination how, bool includes_self) {
  writes.base = widen(writes.base);
  writes.values = widen(writes.values);
  switch (how) {
    case Combination::sum: return detail::combine_writes(writes, ScalarOp::add, includes_self);
    case Combination::mean: return detail::mean_of_writes(writes, includes_self);
    case Combination::product: return detail::combine_writes(writes, ScalarOp::mul, includes_self);
    case Combination::min: return detail::combine_writes(writes, ScalarOp::min, includes_self);
    case Combination::max: return detail::combine_writes(writes, ScalarOp::max, includes_self);
  }
  unreachable();
}

}  // namespace wootz::ops
