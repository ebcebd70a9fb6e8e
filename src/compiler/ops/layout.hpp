#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/shape.hpp"

// Arithmetic on the strides of a view, for a front end whose tensors share memory and for composites.
namespace wootz::ops {

// Where the elements of a view lie in the row-major order of what it views.
struct Layout {
  Shape shape;
  Access access;

  static Layout dense(const Shape& shape) { return {shape, {dense_strides(shape)}}; }
  // The elements are consecutive, from any offset.
  bool is_dense() const {
    const Sizes strides = dense_strides(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1 && access.strides[axis] != strides[axis]) return false;
    }
    return true;
  }
};

// Whether a view shows all of `source`, in order.
inline bool is_reshape(const Layout& view, Value source) {
  return view.access.offset == 0 && view.is_dense() && product(view.shape) == product(source.shape());
}

// The caller answers for every position being inside `source`.
inline Value read_view(Value source, const Layout& layout) {
  return is_reshape(layout, source) ? reshape(source, layout.shape)
                                    : view(source, layout.shape, layout.access);
}

// A bound of a Python slice: it may count from the end, and it may lie outside.
inline Size clamped_bound(const Size& bound, const Size& extent) {
  if (bound == INT64_MAX) return extent;
  Size from_start = min(bound, extent);
  if (bound.range().min >= 0) return from_start;
  const Size from_end = max(bound + extent, 0);
  return bound.range().max < 0 ? from_end : from_start + less(bound, 0) * (from_end - from_start);
}

// `count` positions, `step` apart from `start`. The caller answers for the bounds.
inline Layout narrowed(Layout layout, int axis, const Size& start, const Size& count, const Size& step = 1) {
  Size& stride = layout.access.strides[axis];
  layout.access.offset = layout.access.offset + start * stride;
  layout.shape[axis] = count;
  stride = stride * step;
  return layout;
}

inline Layout without_axis(Layout layout, int axis) {
  layout.shape.erase(layout.shape.begin() + axis);
  layout.access.strides.erase(layout.access.strides.begin() + axis);
  return layout;
}

// The diagonal replaces the two axes, and comes last. A positive offset is above the main diagonal.
inline Layout diagonal_of(const Layout& x, const Size& offset, int rows, int columns) {
  require(rows != columns, "dim1 and dim2 are the same axis");
  const Size first_row = min(max(-offset, 0), x.shape[rows]);
  const Size first_column = min(max(offset, 0), x.shape[columns]);
  Layout layout = narrowed(narrowed(x, rows, first_row, 1), columns, first_column, 1);
  layout.shape.push_back(min(x.shape[rows] - first_row, x.shape[columns] - first_column));
  layout.access.strides.push_back(layout.access.strides[rows] + layout.access.strides[columns]);
  return without_axis(without_axis(layout, std::max(rows, columns)), std::min(rows, columns));
}

// Each vector along an axis of its own, and repeated along the others.
inline std::vector<Layout> mesh_grids(std::vector<Layout> vectors) {
  Shape shape;
  for (const Layout& vector : vectors) shape.push_back(product(vector.shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Layout& source = vectors[axis];
    require(source.shape.size() <= 1, "it takes only vectors and numbers");
    Layout grid{shape, {Sizes(shape.size()), source.access.offset}};
    if (!source.shape.empty()) grid.access.strides[axis] = source.access.strides[0];
    vectors[axis] = grid;
  }
  return vectors;
}

}  // namespace wootz::ops
