#include "compiler/ops/window.hpp"

#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {
namespace {

// Puts dilation - 1 zeros between the neighbours along an axis.
Value dilated(Value x, int axis, const Slide& slide) {
  if (slide.dilation == 1) return x;
  Sizes after(x.rank() + 1);
  after[axis + 1] = slide.dilation - 1;
  Shape shape = x.shape();
  shape[axis] = shape[axis] * slide.dilation;
  const Value spaced = pad(unsqueeze(x, axis + 1), Sizes(x.rank() + 1), after);
  return slice(reshape(spaced, shape), axis, 0, slide.span());
}

}  // namespace

Padding Padding::split(const Size& total, bool odd_at_end) {
  const Size half = floor_divide(total, 2);
  return odd_at_end ? Padding(half, total - half) : Padding(total - half, half);
}

Size Slide::same_padding(const Size& length) const {
  return max((ceil_divide(length, stride) - 1) * stride + span() - length, 0);
}

Size Slide::positions(const Size& length, bool ceil_mode) const {
  if (!ceil_mode) return floor_divide(length + padding.total() - span(), stride) + 1;
  // Rounding up never adds a window that starts past the end.
  return min(positions(length + stride - 1), ceil_divide(length + padding.before, stride));
}

Value sliding_windows(Value x, const Slides& slides, bool ceil_mode, Scalar outside) {
  const int first = x.rank() - static_cast<int>(slides.size());
  require(first >= 0, "a window cannot slide over {}", x.type());
  Sizes before(x.rank());
  Sizes after(x.rank());
  Shape shape = x.shape();
  for (int axis = first; axis < x.rank(); ++axis) {
    const Slide& slide = slides[axis - first];
    shape[axis] = slide.positions(x.extent(axis), ceil_mode);
    x.builder().guard(less(0, shape[axis]),
                      fmt::format("an axis of size {} to hold a window", x.extent(axis)));
    const Size reach = (shape[axis] - 1) * slide.stride + slide.span();
    before[axis] = slide.padding.before;
    after[axis] = max(reach - before[axis] - x.extent(axis), 0);
  }
  const Value padded = pad(x, before, after, outside);
  Sizes strides = dense_strides(padded.shape());
  for (int axis = first; axis < x.rank(); ++axis) {
    const Slide& slide = slides[axis - first];
    shape.emplace_back(slide.extent);
    strides.push_back(strides[axis] * slide.dilation);
    strides[axis] = strides[axis] * slide.stride;
  }
  return view(padded, shape, {strides, 0});
}

// Cuts each window into pieces of one stride. Piece p of the window at position q lands on stretch q + p of
// the result, so a stretch is a sum along a diagonal.
Value overlap_add(Value windows, int first_axis, const Slides& slides, const Shape& lengths) {
  const auto axes = static_cast<int>(slides.size());
  Sizes before(windows.rank());
  Sizes after(windows.rank());
  Shape pieces;
  Shape stretches;
  for (int i = 0; i < axes; ++i) {
    const Slide& slide = slides[i];
    const int axis = first_axis + i;
    windows = dilated(windows, axis + axes, slide);
    pieces.push_back(ceil_divide(slide.span(), slide.stride));
    stretches.push_back(ceil_divide(lengths[i] + slide.padding.before, slide.stride));
    before[axis] = pieces[i] - 1;
    after[axis] = max(stretches[i] - windows.extent(axis), 0);
    after[axis + axes] = pieces[i] * slide.stride - slide.span();
  }
  const Value padded = pad(windows, before, after);

  const Sizes strides = dense_strides(padded.shape());
  Shape shape;
  Shape merged;
  Access access;
  const auto add_axis = [&](const Size& extent, const Size& stride) {
    shape.push_back(extent);
    access.strides.push_back(stride);
  };
  for (int axis = 0; axis < padded.rank(); ++axis) {
    const int i = axis - first_axis;
    if (i < 0 || i >= 2 * axes) {
      add_axis(padded.extent(axis), strides[axis]);
      merged.push_back(padded.extent(axis));
    } else if (i < axes) {
      add_axis(stretches[i], strides[axis]);
      add_axis(slides[i].stride, strides[axis + axes]);
      merged.push_back(stretches[i] * slides[i].stride);
    }
  }
  int summed = 0;
  for (int i = 0; i < axes; ++i) {
    if (pieces[i] == 1) continue;
    const int axis = first_axis + i;
    add_axis(pieces[i], strides[axis + axes] * slides[i].stride - strides[axis]);
    access.offset = access.offset + before[axis] * strides[axis];
    ++summed;
  }
  Value sums = reshape(reduce(ScalarOp::add, view(padded, shape, access), last_axes(summed), false), merged);
  for (int i = 0; i < axes; ++i) sums = slice(sums, first_axis + i, slides[i].padding.before, lengths[i]);
  return sums;
}

}  // namespace wootz::ops
