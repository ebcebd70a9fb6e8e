#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/selection.hpp"
#include "compiler/ops/shape.hpp"

// Reading and writing at positions that tensors give. A tensor of rank 0 counts as one element along one
// axis.
namespace wootz::ops {

// What stands between the brackets of x[:, i, :, j], where nothing is a colon. An index may count from the
// end. A mask, of bool or uint8, stands for the coordinates of its true elements, along as many axes as it
// has.
using Subscript = std::vector<OptionalValue>;

namespace detail {

// A subscript without its colons and masks.
struct AxisIndices {
  std::vector<int> axes;
  Values indices;
};

inline bool is_mask(Value index) { return index.dtype() == DType::boolean || index.dtype() == DType::u8; }

inline AxisIndices axis_indices(Value x, const Subscript& subscript) {
  AxisIndices result;
  int axis = 0;
  for (const OptionalValue& item : subscript) {
    if (!item) {
      ++axis;
      continue;
    }
    const Value index = *item;
    require(!is_mask(index) || index.rank() > 0,
            "a mask of rank 0 is not supported as an index; use torch.where");
    for (int i = 0; is_mask(index) && i < index.rank(); ++i)
      x.builder().guard_equal(index.extent(i), x.extent(axis + i),
                              "the sizes of a mask and of the axes that it indexes");
    for (const Value along_one : is_mask(index) ? true_coordinates(index) : Values{index}) {
      result.axes.push_back(axis++);
      result.indices.push_back(along_one);
    }
  }
  require(!result.axes.empty() && result.axes.back() < x.rank(), "the indices do not fit the axes");
  return result;
}

// As in NumPy: the axes of the indices replace the indexed axes if those are adjacent, and else come first.
inline Selection selection_of(Value x, const AxisIndices& indexed) {
  const auto& [axes, indices] = indexed;
  if (axes.back() - axes.front() + 1 == std::ssize(axes)) return select_by_index(x, axes[0], indices, true);

  Selection selection{.indices = broadcast_together(indices)};
  selection.shape = selection.indices[0].shape();
  selection.access.strides.resize(selection.shape.size());
  const Sizes strides = dense_strides(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) != 0) {
      selection.indexed.push_back({x.extent(axis), strides[axis], true});
      continue;
    }
    selection.shape.push_back(x.extent(axis));
    selection.access.strides.push_back(strides[axis]);
    for (Value& index : selection.indices) index = unsqueeze(index, -1);
  }
  for (Value& index : selection.indices) index = broadcast_to(convert(index, DType::i64), selection.shape);
  return selection;
}

// Any index may stand where a mask is false, so all are brought into range.
inline Selection clamped_selection(Value x, const Subscript& subscript) {
  AxisIndices clamped = axis_indices(x, subscript);
  for (size_t i = 0; i < clamped.axes.size(); ++i) {
    const Value extent = x.builder().fill_size({}, x.extent(clamped.axes[i]));
    clamped.indices[i] = minimum(maximum(convert(clamped.indices[i], DType::i64), -extent), extent + -1);
  }
  return selection_of(x, clamped);
}

// Assigned values may have extra leading axes of size 1.
inline Value with_rank_at_most(Value values, int64_t rank) {
  while (values.rank() > rank && values.extent(0) == 1) values = pick(values, 0, 0);
  return values;
}

// For each element of a mask, the slice of `values` along `axis` that it takes if it is true.
inline Value slices_for_mask(Value values, int axis, Value mask) {
  const Value given = mask.builder().fill_size({}, values.extent(axis));
  const Value turn = minimum(running_count(mask), given) + -1;
  return slices_at(never_empty(values, axis), axis, maximum(turn, like(turn, 0)));
}

// x[:, mask] = values, as a choice at each element, which needs no size measured.
inline OptionalValue put_by_mask(Value x, const Subscript& subscript, Value values, bool accumulates) {
  if (std::ranges::count_if(subscript, &OptionalValue::has_value) != 1) return std::nullopt;
  const auto axis =
      static_cast<int>(std::ranges::find_if(subscript, &OptionalValue::has_value) - subscript.begin());
  Value mask = *subscript[axis];
  if (!is_mask(mask) || axis + mask.rank() > x.rank()) return std::nullopt;

  // The masked axes become one.
  Shape shape = x.shape();
  const auto first = shape.begin() + axis;
  mask =
      assume_shape(mask, {first, first + mask.rank()}, "the sizes of a mask and of the axes that it indexes");
  shape.insert(shape.erase(first, first + mask.rank()), product(mask.shape()));
  mask = convert(flattened(mask), DType::boolean);
  const Value before = reshape(x, shape);

  values = with_rank_at_most(values, before.rank());
  while (values.rank() < before.rank()) values = unsqueeze(values, 0);
  if (values.extent(axis) != 1) {
    const Value count = reshape(count_in_rows(mask), {});
    const Value given = x.builder().fill_size({}, values.extent(axis));
    add_assertion(equals(count, given) | equals(given, 1), count,
                  "the mask selects as many elements as there are values");
    values = slices_for_mask(values, axis, mask);
  }
  values = broadcast_to(values, shape);
  while (axis + mask.rank() < before.rank()) mask = unsqueeze(mask, -1);
  return reshape(select(mask, accumulates ? before + values : values, before), x.shape());
}

}  // namespace detail

// x[subscript]
inline Value index_get(Value x, const Subscript& subscript) {
  return gather(x, detail::selection_of(x, detail::axis_indices(x, subscript)));
}

// `x` after x[subscript] = values, or after adding them there.
inline Value index_put(Value x, const Subscript& subscript, Value values, bool accumulates) {
  if (const OptionalValue chosen = detail::put_by_mask(x, subscript, values, accumulates)) return *chosen;
  const Selection selection = detail::selection_of(x, detail::axis_indices(x, subscript));
  return scatter(x, selection, detail::with_rank_at_most(values, std::ssize(selection.shape)), accumulates);
}

// These two use an index only where `mask` is true.
inline Value masked_index_get(Value x, const Subscript& subscript, Value mask, Value otherwise) {
  const Selection selection = detail::clamped_selection(x, subscript);
  if (product(x.shape()) == 0) return broadcast_to(otherwise, selection.shape);
  return select(mask, gather(x, selection), otherwise);
}

inline Value masked_index_add(Value x, const Subscript& subscript, Value mask, Value values) {
  const Selection selection = detail::clamped_selection(x, subscript);
  return product(x.shape()) == 0 ? x : scatter(x, selection, select(mask, values, 0), true);
}

// `x`, with the elements of `source`, in order, where the mask is true. The two broadcast. Each true element
// reads its own, so nothing needs to be measured.
inline Value masked_scatter(Value x, Value mask, Value source) {
  const Values both = broadcast_together({x, mask});
  mask = flattened(both[1]);
  source = flattened(source);
  const Value count = reshape(count_in_rows(mask), {});
  add_assertion(count <= x.builder().fill_size({}, source.extent(0)), count,
                "the source has an element for each true one of the mask");
  return reshape(select(mask, detail::slices_for_mask(source, 0, mask), flattened(both[0])), both[0].shape());
}

// The slices along an axis that the flattened `indices` names.
inline Value index_select(Value x, int axis, Value indices) {
  const Value slices = slices_at(with_an_axis(x), axis, flattened(indices));
  return x.rank() == 0 ? reshape(slices, {}) : slices;
}

// For each of `indices`, the element at the same position but for `axis`. It has the rank of `x`, or no
// elements.
inline Value gather_elements(Value x, int axis, Value indices) {
  if (product(indices.shape()) == 0) return x.builder().fill({x.dtype(), indices.shape()}, 0);
  x = with_an_axis(x);
  return reshape(gather(x, select_along_axis(x, axis, with_an_axis(indices))), indices.shape());
}

// The same, with `x` broadcast along the other axes, and with any index taken modulo the size.
inline Value take_along_axis(Value x, int axis, Value indices) {
  x = with_an_axis(x);
  require(with_an_axis(indices).rank() == x.rank(), "the indices differ from the input in rank");
  Shape shape = with_an_axis(indices).shape();
  shape[x.axis(axis)] = x.extent(axis);
  const Value source = broadcast_to(x, shape);
  const Value wrapped = remainder(with_an_axis(indices), x.builder().fill_size({}, max(x.extent(axis), 1)));
  return reshape(gather(source, select_along_axis(source, axis, wrapped)), indices.shape());
}

// From the flattened `x`. An index may count from the end.
inline Value take(Value x, Value indices) {
  x = flattened(x);
  return gather(x, select_by_index(x, 0, {indices}, true));
}

}  // namespace wootz::ops
