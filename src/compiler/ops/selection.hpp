#pragma once

#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"

// Keeping the elements that data chooses. How many there are is measured, which stops the call for a moment.
namespace wootz::ops {
namespace detail {

inline Value truths(Value mask) { return convert(flattened(mask), DType::boolean); }

inline std::vector<Value> coordinates_of(Value positions, const Shape& shape) {
  std::vector<Value> coordinates(shape.size(), positions);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) {
    const Value extent = positions.builder().fill_size({}, max(shape[axis], 1));
    coordinates[axis] = pointwise(ScalarOp::fmod, {coordinates[0], extent});
    coordinates[0] = coordinates[0] / extent;
  }
  return coordinates;
}

// With a row for each position.
inline Value coordinate_matrix(Value positions, const Shape& shape) {
  if (shape.empty()) return positions.builder().fill({DType::i64, {positions.extent(0), 0}}, 0);
  std::vector<Value> columns = coordinates_of(positions, shape);
  for (Value& column : columns) column = unsqueeze(column, 1);
  return concat(columns, 1);
}

}  // namespace detail

// Of the elements that are not zero, in the flattened mask.
inline Value true_positions(Value mask) {
  const Value is_true = detail::truths(mask);
  const Size count = measure(reshape(count_in_rows(is_true), {}), {0, is_true.extent(0).range().max});
  return sorted_positions(is_true, count, true);
}

// For each axis of a mask, the coordinates along it of the elements that are not zero, in row-major order.
inline Values true_coordinates(Value mask) {
  return detail::coordinates_of(true_positions(mask), mask.shape());
}

// The same as a matrix, with a row for each element.
inline Value nonzero(Value mask) { return detail::coordinate_matrix(true_positions(mask), mask.shape()); }

// Its first `count` rows, and then rows of `filler`. Nothing is measured.
inline Value first_nonzero(Value mask, const Size& count, const Size& filler) {
  Builder& builder = mask.builder();
  builder.guard(less_equal(0, count), "the size is not negative");
  // The padding supplies whatever the true elements leave open.
  const Value is_true = detail::truths(mask);
  const Value padded = concat({is_true, builder.fill({DType::boolean, {count}}, 1)}, 0);
  const Value positions = sorted_positions(padded, count, true);
  const Value exists = positions < builder.fill_size({}, is_true.extent(0));
  return select(unsqueeze(exists, 1), detail::coordinate_matrix(positions, mask.shape()),
                builder.fill_size({}, filler));
}

// A vector of the elements where the mask is true. The two broadcast.
inline Value masked_select(Value x, Value mask) {
  const Values both = broadcast_together({x, mask});
  return picked(flattened(both[0]), true_positions(both[1]));
}

}  // namespace wootz::ops
