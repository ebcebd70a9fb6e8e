#include "compiler/ir/access.hpp"

#include <algorithm>

namespace wootz::ir {
namespace {

// Writes a row-major position as coordinates. Any such digits sum to the position; whether they are in range
// is for the caller to prove.
Sizes digits_of(Size position, const Sizes& place_values) {
  Sizes digits;
  for (const Size& place : place_values) {
    Size digit = divisible_part(position, place);
    Size rest = position - digit * place;
    if (rest.range().min < 0) {
      digit = 0;
      rest = position;
    }
    if (place.is_static() && rest.constant_term() > 0)
      digit = digit + floor_divide(rest.constant_term(), place);
    position = position - digit * place;
    digits.push_back(digit);
  }
  digits.back() = digits.back() + position;
  return digits;
}

// Multiplied out, a product such as (h - 2)*(w - 2) has a range that does not show its sign.
int likely_sign(const Size& size) {
  const Range range = size.range();
  return range.min >= 0 || (range.max > 0 && size.terms()[0].coefficient > 0) ? 1 : -1;
}

std::optional<Access> compose_over(const Shape& outer_shape, const Access& outer,
                                   std::vector<StridedAxis> axes, const Size& offset) {
  if (axes.empty()) axes.push_back({1, 0});
  Shape extents;
  for (const StridedAxis& axis : axes) extents.push_back(axis.extent);
  const Sizes place_values = dense_strides(extents);
  const auto position_in_source = [&](const Sizes& digits) {
    Size position;
    for (size_t i = 0; i < axes.size(); ++i) position = position + digits[i] * axes[i].stride;
    return position;
  };

  Sizes lowest = digits_of(outer.offset, place_values);
  Sizes highest = lowest;
  Access result{{}, offset + position_in_source(lowest)};
  for (size_t axis = 0; axis < outer_shape.size(); ++axis) {
    const Size& stride = outer.strides[axis];
    const int sign = likely_sign(stride);
    const Sizes digits = digits_of(stride * sign, place_values);
    result.strides.push_back(position_in_source(digits) * sign);
    Sizes& reach = sign > 0 ? highest : lowest;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (i > 0 && digits[i].range().min < 0) return std::nullopt;
      reach[i] = reach[i] + digits[i] * (outer_shape[axis] - 1) * sign;
    }
  }
  // The map is linear if no digit ever carries. The first cannot, as `outer` stays inside its source.
  for (size_t i = 1; i < axes.size(); ++i) {
    if (!always(less_equal(0, lowest[i])) || !always(less(highest[i], extents[i]))) return std::nullopt;
  }
  return result;
}

}  // namespace

std::vector<StridedAxis> coalesce(const Shape& shape, const Sizes& strides) {
  std::vector<StridedAxis> axes;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    if (!axes.empty() && axes.back().stride == shape[i] * strides[i]) {
      axes.back() = {axes.back().extent * shape[i], strides[i]};
    } else {
      axes.push_back({shape[i], strides[i]});
    }
  }
  return axes;
}

bool is_dense(const Shape& shape, const Sizes& strides) {
  const std::vector<StridedAxis> axes = coalesce(shape, strides);
  return axes.empty() || (axes.size() == 1 && axes[0].stride == 1);
}

bool is_one_to_one(std::vector<StridedAxis> axes) {
  std::erase_if(axes, [](const StridedAxis& axis) { return axis.extent == 1; });
  std::ranges::sort(axes, {}, [](const StridedAxis& axis) { return estimate(axis.stride); });
  Size reach = 1;  // Of the axes so far.
  for (const StridedAxis& axis : axes) {
    if ((axis.stride - reach).range().min < 0) return false;
    reach = axis.stride * axis.extent;
  }
  return true;
}

std::array<Size, 2> extreme_positions(const Shape& shape, const Access& access) {
  std::array<Size, 2> ends = {access.offset, access.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    ends[0] = ends[0] + min(access.strides[axis], 0) * (shape[axis] - 1);
    ends[1] = ends[1] + max(access.strides[axis], 0) * (shape[axis] - 1);
  }
  return ends;
}

bool stays_within(const Shape& shape, const Access& access, const Size& count) {
  const auto [least, most] = extreme_positions(shape, access);
  return always(less_equal(0, least)) && always(less(most, count));
}

bool is_reshape(const Node& view, const Node& source) {
  const auto* op = view.as<View>();
  return op != nullptr && op->access.offset == 0 && is_dense(view.type.shape, op->access.strides) &&
         product(view.type.shape) == product(source.type.shape);
}

std::optional<Access> compose(const Shape& outer_shape, const Access& outer, const Shape& inner_shape,
                              const Access& inner) {
  if (product(inner_shape) == 0) return Access{Sizes(outer_shape.size()), 0};
  std::optional<Access> both =
      compose_over(outer_shape, outer, coalesce(inner_shape, inner.strides), inner.offset);
  if (both || is_static(inner_shape)) return both;
  // Merged axes allow more, but a bound on a product of symbols is harder to prove than one on each.
  std::vector<StridedAxis> axes;
  for (size_t i = 0; i < inner_shape.size(); ++i) {
    if (inner_shape[i] != 1) axes.push_back({inner_shape[i], inner.strides[i]});
  }
  return compose_over(outer_shape, outer, std::move(axes), inner.offset);
}

Access access_of(const Node& node) {
  const auto* view = node.as<View>();
  return view != nullptr ? view->access : Access{dense_strides(node.type.shape), 0};
}

NodeId source_of(const Graph& graph, NodeId id) { return graph[id].is<View>() ? graph[id].operands[0] : id; }

}  // namespace wootz::ir
