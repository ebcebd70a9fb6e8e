#pragma once

#include <algorithm>

#include "compiler/ops/layout.hpp"

// The sizes of slices and reshapes whose arguments leave something open.
namespace wootz::ops {

// `shape`, with its -1 replaced so that it has `count` elements.
inline Shape inferred_shape(Shape shape, const Size& count) {
  if (const auto unknown = std::ranges::find(shape, Size(-1)); unknown != shape.end()) {
    *unknown = 1;
    const Size rest = product(shape);
    const std::optional<Size> quotient = exact_quotient(count, rest);
    *unknown = quotient ? *quotient : floor_divide(count, rest);
  }
  return shape;
}

// A position that may count from the end, counted from the start.
inline Size wrapped_position(const Size& position, const Size& extent) {
  return position + less(position, 0) * extent;
}

// The positions along an axis from `start` up to `end`, which count from its start and may lie outside it.
// The step is not 0. Slices of one length, such as [1:] and [:-1], get one formula for it.
inline Layout sliced(const Layout& x, int axis, const Size& start, const Size& end, const Size& step) {
  const Size& extent = x.shape[axis];
  const Size is_forwards = less(0, step);
  const auto by_direction = [&](const Size& forwards, const Size& backwards) {
    return is_forwards * forwards + (1 - is_forwards) * backwards;
  };
  const Size highest = min(max(start, 0), extent - 1);
  const Size span =
      by_direction(min(min(end - start, end), min(extent - start, extent)), highest - max(end, -1));
  const Size count = ceil_divide(max(span, 0), max(max(step, -step), 1));
  return narrowed(x, axis, count == 0 ? 0 : max(by_direction(start, highest), 0), count, step);
}

}  // namespace wootz::ops
