#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// Tensors made from nothing.
namespace wootz::ops {

// `steps` numbers between two float64 of rank 0. Each is from the nearer end, so that both ends are exact.
inline Value evenly_spaced(Value start, Value end, const Size& steps) {
  Builder& builder = start.builder();
  const Value position = convert(builder.iota({steps}), DType::f64);
  const Value last = size_as(builder, max(steps - 1, 1), DType::f64);
  const Value step = (end - start) / last;
  return select(position * 2 < last, start + step * position, end - step * (last - position));
}

inline Value identity_matrix(Builder& builder, DType dtype, const Size& rows, const Size& columns) {
  return convert(equals(iota_along(builder, rows, 0, 2), iota_along(builder, columns, 1, 2)), dtype);
}

}  // namespace wootz::ops
