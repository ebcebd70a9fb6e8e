#include "compiler/ops/shape.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::ops {
namespace {

void guard_at_most(Builder& builder, const Size& a, const Size& b, std::string_view what) {
  const Size condition = less_equal(a, b);
  if (!always(condition)) builder.guard(condition, fmt::format("{} <= {} ({})", a, b, what));
}

std::vector<Value> with_indices(std::vector<Value> operands, const Selection& selection) {
  for (const IndexedAxis& axis : selection.indexed) {
    // A kernel that meets a bad index carries on with index 0, so that one must exist.
    const Size usable = max(less(0, axis.extent), equal(product(selection.shape), 0));
    operands[0].builder().guard(usable, fmt::format("0 < {} (the size of an indexed axis)", axis.extent));
  }
  operands.insert(operands.end(), selection.indices.begin(), selection.indices.end());
  return operands;
}

Value add_update(Update update, Value base, const Selection& selection, Value values) {
  require(values.dtype() == base.dtype(), "cannot store {} values in {}", values.dtype(), base.type());
  return base.builder().add(
      std::move(update), with_indices({base, broadcast_to(values, selection.shape)}, selection), base.type());
}

Value as_index(Value indices) {
  require(is_integer(indices.dtype()), "indices must be integers, not {}", indices.dtype());
  return convert(indices, DType::i64);
}

}  // namespace

std::vector<int> all_axes(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::vector<int> last_axes(int count) {
  std::vector<int> axes(count);
  std::iota(axes.begin(), axes.end(), -count);
  return axes;
}

Value iota_along(Builder& builder, const Size& count, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = count;
  return builder.iota(shape);
}

void guard_within(Builder& builder, const Size& value, const Size& low, const Size& high,
                  std::string_view what) {
  const std::string text = fmt::format("{} {} is between {} and {}", what, value, low, high);
  builder.guard(less_equal(low, value), text);
  builder.guard(less_equal(value, high), text);
}

Value view(Value x, Shape shape, Access access) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) access.strides[axis] = 0;  // One spelling, so that equal views compare equal.
  }
  return x.builder().add(View{std::move(access)}, {x}, {x.dtype(), std::move(shape)});
}

Value reshape(Value x, Shape shape) {
  if (shape == x.shape()) return x;
  for (const Size& extent : shape) guard_at_most(x.builder(), 0, extent, "the size of an axis");
  x.builder().guard_equal(product(x.shape()), product(shape),
                          "the element counts before and after a reshape");
  Access access{dense_strides(shape), 0};
  return view(x, std::move(shape), std::move(access));
}

Value permute(Value x, const std::vector<int>& order) {
  require(std::ssize(order) == x.rank(), "a permutation of {} axes does not fit {}", order.size(), x.type());
  const Sizes strides = dense_strides(x.shape());
  std::vector<int> axes;
  Shape shape;
  Access access;
  for (const int given : order) {
    const int axis = x.axis(given);
    require(std::ranges::count(axes, axis) == 0, "a permutation names axis {} twice", axis);
    axes.push_back(axis);
    shape.push_back(x.shape()[axis]);
    access.strides.push_back(strides[axis]);
  }
  return std::ranges::is_sorted(axes) ? x : view(x, std::move(shape), std::move(access));
}

Value transpose(Value x, int a, int b) {
  std::vector<int> order = all_axes(x.rank());
  std::swap(order[x.axis(a)], order[x.axis(b)]);
  return permute(x, order);
}

Value move_axis(Value x, int from, int to) {
  std::vector<int> order = all_axes(x.rank());
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return permute(x, order);
}

Value unsqueeze(Value x, int axis) {
  require(axis >= -x.rank() - 1 && axis <= x.rank(), "cannot insert axis {} into {}", axis, x.type());
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, std::move(shape));
}

Value slice(Value x, int axis, const Size& start, const Size& count, const Size& step) {
  axis = x.axis(axis);
  const Size& extent = x.shape()[axis];
  if (start == 0 && step == 1 && count == extent) return x;

  const Size last = start + (count - 1) * step;
  const Size inside = less_equal(0, min(start, last)) * less(max(start, last), extent);
  const Size valid = less_equal(0, count) * max(equal(count, 0), inside);
  if (!always(valid)) {
    x.builder().guard(valid,
                      fmt::format("a slice of {} from {} within an axis of size {}", count, start, extent));
  }

  Shape shape = x.shape();
  Access access{dense_strides(shape), 0};
  access.offset = start * access.strides[axis];
  access.strides[axis] = access.strides[axis] * step;
  shape[axis] = count;
  return view(x, std::move(shape), std::move(access));
}

Value flip(Value x, int axis) { return slice(x, axis, max(x.extent(axis) - 1, 0), x.extent(axis), -1); }

Value pick(Value x, int axis, const Size& index) {
  Shape shape = x.shape();
  shape.erase(shape.begin() + x.axis(axis));
  return reshape(slice(x, axis, index, 1), std::move(shape));
}

Value reinterpret(Value x, Type type, const Size& offset) {
  return x.builder().add(Reinterpret{offset}, {x}, std::move(type));
}

Value assume_shape(Value x, const Shape& shape, std::string_view what) {
  require(x.shape().size() == shape.size(), "{} must be equal, but are {} and {}", what, x.shape(), shape);
  if (x.shape() == shape) return x;
  for (int axis = 0; axis < x.rank(); ++axis) x.builder().guard_equal(x.shape()[axis], shape[axis], what);
  return view(x, shape, {dense_strides(shape), 0});
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require(x.rank() <= std::ssize(shape), "cannot broadcast {} to {}", x.shape(), shape);
  const size_t added = shape.size() - x.shape().size();
  const Sizes strides = dense_strides(x.shape());
  Access access{Sizes(shape.size(), 0), 0};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Size& extent = x.shape()[axis];
    if (extent == 1) continue;
    require(equal(extent, shape[added + axis]) != 0, "cannot broadcast {} to {}", x.shape(), shape);
    x.builder().guard_equal(extent, shape[added + axis], "broadcast sizes");
    access.strides[added + axis] = strides[axis];
  }
  return view(x, shape, std::move(access));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  for (size_t i = 1; i <= b.size(); ++i) {
    Size& extent = shape[a.size() - i];
    const Size& other = b[b.size() - i];
    require(extent == 1 || other == 1 || equal(extent, other) != 0, "the shapes {} and {} do not broadcast",
            a, b);
    if (extent == 1 || (other != 1 && other.is_static())) extent = other;
  }
  return shape;
}

std::vector<Value> broadcast_together(std::vector<Value> values) {
  Shape shape;
  for (const Value value : values) shape = broadcast_shapes(shape, value.shape());
  for (Value& value : values) value = broadcast_to(value, shape);
  return values;
}

Value concat(const std::vector<Value>& parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const Value first = parts.front();
  axis = first.axis(axis);
  Type type = first.type();
  type.shape[axis] = 0;
  std::vector<Value> operands;
  for (const Value part : parts) {
    require(part.dtype() == type.dtype && part.rank() == first.rank(), "cannot concatenate {} and {}",
            first.type(), part.type());
    Shape shape = type.shape;
    shape[axis] = part.shape()[axis];
    type.shape[axis] = type.shape[axis] + shape[axis];
    if (shape[axis] != 0)
      operands.push_back(assume_shape(part, shape, "the other sizes of concatenated tensors"));
  }
  if (operands.size() <= 1) return operands.empty() ? first : operands.front();
  return first.builder().add(Concat{axis}, operands, std::move(type));
}

Value pad(Value x, Sizes before, Sizes after, Scalar value) {
  require(std::ssize(before) == x.rank() && std::ssize(after) == x.rank(), "padding does not fit {}",
          x.type());
  Type type = x.type();
  for (int axis = 0; axis < x.rank(); ++axis) {
    guard_at_most(x.builder(), 0, before[axis], "padding");
    guard_at_most(x.builder(), 0, after[axis], "padding");
    type.shape[axis] = before[axis] + type.shape[axis] + after[axis];
  }
  if (type == x.type()) return x;
  return x.builder().add(Pad{std::move(before), std::move(after), value}, {x}, std::move(type));
}

Value update(Value base, Value values, Access access) {
  return scatter(base, {.shape = values.shape(), .access = std::move(access)}, values, false);
}

Selection select_by_index(Value x, int first_axis, std::vector<Value> indices, bool wraps) {
  first_axis = x.axis(first_axis);
  const int end_axis = first_axis + static_cast<int>(indices.size());
  require(!indices.empty() && end_axis <= x.rank(), "{} indices do not fit {}", indices.size(), x.type());
  for (Value& index : indices) index = as_index(index);
  indices = broadcast_together(std::move(indices));

  const Sizes strides = dense_strides(x.shape());
  Selection selection;
  Shape index_shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == first_axis) {
      for (const Size& extent : indices[0].shape()) {
        selection.shape.push_back(extent);
        selection.access.strides.emplace_back(0);
        index_shape.push_back(extent);
      }
    }
    if (axis >= first_axis && axis < end_axis) {
      selection.indexed.push_back({x.shape()[axis], strides[axis], wraps});
    } else {
      selection.shape.push_back(x.shape()[axis]);
      selection.access.strides.push_back(strides[axis]);
      index_shape.emplace_back(1);
    }
  }
  for (const Value index : indices) {
    selection.indices.push_back(broadcast_to(reshape(index, index_shape), selection.shape));
  }
  return selection;
}

Selection select_along_axis(Value x, int axis, Value indices) {
  axis = x.axis(axis);
  require(indices.rank() == x.rank(), "indices of shape {} do not fit {}", indices.shape(), x.type());
  for (int other = 0; other < x.rank(); ++other) {
    if (other != axis)
      guard_at_most(x.builder(), indices.extent(other), x.extent(other), "the shape of indices");
  }
  Access access{dense_strides(x.shape()), 0};
  const IndexedAxis indexed{x.shape()[axis], access.strides[axis], false};
  access.strides[axis] = 0;
  return {indices.shape(), std::move(access), {indexed}, {as_index(indices)}};
}

Value gather(Value x, const Selection& selection) {
  return x.builder().add(Gather{selection.access, selection.indexed}, with_indices({x}, selection),
                         {x.dtype(), selection.shape});
}

Value slices_at(Value x, int axis, Value indices) {
  return gather(x, select_by_index(x, axis, {indices}, false));
}

Value scatter(Value base, const Selection& selection, Value values, bool accumulates) {
  if (accumulates) return scatter_with(ScalarOp::add, base, selection, values);
  return add_update({selection.access, selection.indexed}, base, selection, values);
}

Value scatter_unordered(Value base, const Selection& selection, Value values) {
  return add_update({.access = selection.access, .indexed = selection.indexed, .is_unordered = true}, base,
                    selection, values);
}

Value scatter_with(ScalarOp combiner, Value base, const Selection& selection, Value values) {
  if (!contains(info(combiner).domain, base.dtype()) && values.dtype() == base.dtype()) {
    return convert(scatter_with(combiner, convert(base, DType::f32), selection, convert(values, DType::f32)),
                   base.dtype());
  }
  return add_update({selection.access, selection.indexed, true, combiner}, base, selection, values);
}

}  // namespace wootz::ops
