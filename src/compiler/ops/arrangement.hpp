#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/shape.hpp"

// Laying elements out as stacks, repeats, diagonals and blocks. The parts of a list have one dtype.
namespace wootz::ops {

// Along a new axis.
inline Value stack(Values parts, int axis) {
  for (Value& part : parts) part = unsqueeze(part, axis);
  return concat(parts, axis);
}

// With axes of size 1 added by NumPy's rule: a vector becomes a row, and a matrix gets a last axis.
inline Shape at_least(Shape shape, int rank) {
  while (std::ssize(shape) < std::min(rank, 2)) shape.insert(shape.begin(), 1);
  if (std::ssize(shape) < rank) shape.emplace_back(1);
  return shape;
}

// Moves each element `shift` places along an axis. Those that leave at one end come back at the other.
inline Value roll(Value x, int axis, const Size& shift) {
  const Size moved = remainder(shift, max(x.extent(axis), 1));
  const Size kept = x.extent(axis) - moved;
  return concat({slice(x, axis, kept, moved), slice(x, axis, 0, kept)}, axis);
}

// By quarter turns, from the first axis towards the second.
inline Value rotate(Value x, int first_axis, int second_axis, int64_t turns) {
  for (turns &= 3; turns > 0; --turns) x = transpose(flip(x, second_axis), first_axis, second_axis);
  return x;
}

namespace detail {

// Repeats the whole of an axis, or each of its elements in turn.
inline Value repeated(Value x, int axis, const Size& count, bool each) {
  if (count == 1) return x;

  const int new_axis = each ? axis + 1 : axis;
  Shape spread = x.shape();
  spread.insert(spread.begin() + new_axis, count);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * count;
  return reshape(broadcast_to(unsqueeze(x, new_axis), spread), merged);
}

}  // namespace detail

// Each slice along an axis `count` times in a row.
inline Value repeat_each(Value x, int axis, const Size& count) {
  return detail::repeated(x, x.axis(axis), count, true);
}

// The whole of each of the last axes as often as `counts` says. Missing axes are added.
inline Value tile(Value x, const Sizes& counts) {
  const auto count = static_cast<int>(counts.size());
  while (x.rank() < count) x = unsqueeze(x, 0);
  for (int i = 0; i < count; ++i) x = detail::repeated(x, x.rank() - count + i, counts[i], false);
  return x;
}

enum class Triangle : uint8_t { lower, upper };

// Of each matrix, with zeros beyond the diagonal that is `offset`, an int64 of rank 0, above the main one.
inline Value triangle(Value x, Triangle side, Value offset) {
  Builder& builder = x.builder();
  const Value rows = iota_along(builder, x.extent(-2), 0, 2);
  const Value columns = iota_along(builder, x.extent(-1), 1, 2);
  // Past the last column all diagonals are alike, and the sum cannot overflow.
  const Value diagonal = rows + minimum(offset, builder.fill_size({}, x.extent(-1)));
  return select(side == Triangle::upper ? diagonal <= columns : columns <= diagonal, x, 0);
}

// Zeros, with the last axis of `x` along a diagonal of two new axes, which count from the start.
inline Value on_diagonal(Value x, const Size& offset, int rows, int columns) {
  require(rows != columns, "dim1 and dim2 are the same axis");
  const Size side = x.extent(-1) + max(offset, -offset);
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  for (const int axis : {std::min(rows, columns), std::max(rows, columns)})
    shape.insert(shape.begin() + axis, side);
  const Value zeros = x.builder().fill({x.dtype(), shape}, 0);
  const Layout diagonal = diagonal_of(Layout::dense(shape), offset, rows, columns);
  const Value values = broadcast_to(x, diagonal.shape);
  return is_reshape(diagonal, zeros) ? reshape(values, shape) : update(zeros, values, diagonal.access);
}

// On the diagonal of all axes at once. Wrapped, it starts again under each square of a tall matrix.
inline Value fill_diagonal(Value x, Value number, bool wraps) {
  Builder& builder = x.builder();
  Value rows = iota_along(builder, x.extent(0), 0, x.rank());
  if (wraps && x.rank() == 2) rows = remainder(rows, builder.fill_size({}, x.extent(1) + 1));
  Value chosen = builder.fill_integer({DType::boolean}, 1);
  for (int axis = 1; axis < x.rank(); ++axis)
    chosen = chosen & equals(rows, iota_along(builder, x.extent(axis), axis, x.rank()));
  return select(chosen, number, x);
}

inline Value block_diagonal(Values blocks) {
  Size width = 0;
  for (Value& block : blocks) {
    block = reshape(block, at_least(block.shape(), 2));
    width = width + block.extent(1);
  }
  Size start = 0;
  for (Value& block : blocks) {
    const Size end = start + block.extent(1);
    block = pad(block, {0, start}, {0, width - end});
    start = end;
  }
  return concat(blocks, 0);
}

}  // namespace wootz::ops
