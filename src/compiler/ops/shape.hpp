#pragma once

#include "compiler/ops/builder.hpp"

// Operations that move elements without computing on them. Axes may count from the end.

namespace wootz::ops {

// {0, ..., rank - 1}
std::vector<int> all_axes(int rank);
// {-count, ..., -1}
std::vector<int> last_axes(int count);

// int64 0, 1, 2... along `axis`, in a shape of `rank` axes whose others have size 1.
Value iota_along(Builder& builder, const Size& count, int axis, int rank);
// Makes calls check that low <= value <= high. `what` reads like "the index".
void guard_within(Builder& builder, const Size& value, const Size& low, const Size& high,
                  std::string_view what);

// The caller answers for every position being inside `x`.
Value view(Value x, Shape shape, Access access);
Value reshape(Value x, Shape shape);
Value permute(Value x, const std::vector<int>& order);
Value transpose(Value x, int a, int b);
Value move_axis(Value x, int from, int to);
Value unsqueeze(Value x, int axis);
// `count` elements along an axis, `step` apart from `start`, with 0 <= start. A negative step runs backwards.
Value slice(Value x, int axis, const Size& start, const Size& count, const Size& step = 1);
// With the elements along an axis in reverse order.
Value flip(Value x, int axis);
// One position along an axis, with 0 <= index. The axis disappears.
Value pick(Value x, int axis, const Size& index);
// The bytes of `x` from `offset` on, in row-major order, as another type. The offset is whole elements of
// that.
Value reinterpret(Value x, Type type, const Size& offset = 0);
// `x`, with a shape that is written differently but that a guard makes equal.
Value assume_shape(Value x, const Shape& shape, std::string_view what);
// Adds leading axes and stretches those of static size 1.
Value broadcast_to(Value x, const Shape& shape);
Shape broadcast_shapes(const Shape& a, const Shape& b);
std::vector<Value> broadcast_together(std::vector<Value> values);

// The parts have one dtype.
Value concat(const std::vector<Value>& parts, int axis);
// One amount for each axis, none negative.
Value pad(Value x, Sizes before, Sizes after, Scalar value = {});

// `base`, with `values` (of its dtype) at the positions that view(base, values.shape(), access) reads.
Value update(Value base, Value values, Access access);

// Says where each element of a selection of some shape lies in a tensor.
struct Selection {
  Shape shape;
  Access access;
  std::vector<IndexedAxis> indexed;
  std::vector<Value> indices;  // int64, in `shape`.
};
// x[..., i0, i1, ...] as in NumPy, with integer indices for consecutive axes from `first_axis`.
Selection select_by_index(Value x, int first_axis, std::vector<Value> indices, bool wraps);
// As torch.gather and torch.scatter address `x`.
Selection select_along_axis(Value x, int axis, Value indices);
Value gather(Value x, const Selection& selection);
// The slices of `x` along an axis that `indices` names, none of them negative. Its axes replace that one.
Value slices_at(Value x, int axis, Value indices);
// `values` has the dtype of `base`, and is broadcast to the selection's shape.
Value scatter(Value base, const Selection& selection, Value values, bool accumulates);
// The same for indices that do not repeat. Where they do, any of the values may be kept.
Value scatter_unordered(Value base, const Selection& selection, Value values);
// The same, but each value is combined with what is there by add, mul, min or max.
Value scatter_with(ScalarOp combiner, Value base, const Selection& selection, Value values);

}  // namespace wootz::ops
