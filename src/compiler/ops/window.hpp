#pragma once

#include "compiler/ops/builder.hpp"

// Windows that slide over any number of axes.

namespace wootz::ops {

// What a window may reach beyond the ends of an axis.
struct Padding {
  Padding(int64_t both = 0) : before(both), after(both) {}  // NOLINT(google-explicit-constructor)
  Padding(Size before, Size after) : before(std::move(before)), after(std::move(after)) {}
  // Halves `total`, and puts an odd element at the end or else at the start.
  static Padding split(const Size& total, bool odd_at_end);

  Size total() const { return before + after; }

  Size before;
  Size after;
};

// How a window moves along one axis.
struct Slide {
  int64_t extent = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Padding padding = {};

  Size span() const { return Size(dilation) * (extent - 1) + 1; }
  // With `ceil_mode`, the last window may hang over the end.
  Size positions(const Size& length, bool ceil_mode = false) const;
  // The padding in all that gives a position for each stride of the length, as "same" does.
  Size same_padding(const Size& length) const;
};
using Slides = std::vector<Slide>;

inline Slide slide_of(const Window& window, int axis) {
  return {window.extent[axis], window.stride[axis], window.dilation[axis], window.padding[axis]};
}

// The last `axes` sizes.
inline Shape spatial(const Shape& shape, int axes) { return {shape.end() - axes, shape.end()}; }

// [..., lengths...] to [..., positions..., window extents...]. What lies outside `x` holds `outside`.
Value sliding_windows(Value x, const Slides& slides, bool ceil_mode = false, Scalar outside = {});

// The other way: lays windows where they slide and sums what overlaps. From `first_axis` on, `windows` has
// the positions, then the window extents, and the result has `lengths` in place of both.
Value overlap_add(Value windows, int first_axis, const Slides& slides, const Shape& lengths);

}  // namespace wootz::ops
