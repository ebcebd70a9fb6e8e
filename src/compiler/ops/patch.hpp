#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

// Trading an image's positions for channels, or the other way. An image is [batch..., channels, height,
// width].
namespace wootz::ops {
namespace detail {

// With one batch axis before its last `axes`.
inline Value with_one_batch_axis(Value x, int axes) {
  require(x.rank() >= axes, "it needs {} axes or more, not {}", axes, x.type());
  return reshape(x, joined({product({x.shape().begin(), x.shape().end() - axes})}, spatial(x.shape(), axes)));
}

// `shape`, with others in place of its last `axes` sizes.
inline Shape with_last_sizes(const Shape& shape, int axes, const Shape& sizes) {
  return joined(Shape(shape.begin(), shape.end() - axes), sizes);
}

inline void guard_shuffle_factor(Value x, const Size& size) {
  x.builder().guard(less(0, size), "the factor of a pixel shuffle is positive");
}

// Sums [batch, channels, window extents..., positions...] into an image, by adding each element of the window
// to it in place, for all positions at once.
inline Value add_each_tap(Value taps, const Slides& slides, const Shape& lengths) {
  const Shape padded = {taps.extent(0), taps.extent(1), lengths[0] + slides[0].padding.total(),
                        lengths[1] + slides[1].padding.total()};
  Value image = taps.builder().fill({wide_dtype(taps.dtype()), padded}, 0);
  Access region{dense_strides(padded), 0};
  for (int i = 0; i < 2; ++i) region.strides[2 + i] = region.strides[2 + i] * slides[i].stride;
  for (int64_t row = 0; row < slides[0].extent; ++row) {
    for (int64_t column = 0; column < slides[1].extent; ++column) {
      region.offset = padded[3] * (row * slides[0].dilation) + column * slides[1].dilation;
      const Value tap = widen(pick(pick(taps, 2, row), 2, column));
      image = update(image, view(image, tap.shape(), region) + tap, region);
    }
  }
  for (int i = 0; i < 2; ++i) image = slice(image, 2 + i, slides[i].padding.before, lengths[i]);
  return convert(image, taps.dtype());
}

}  // namespace detail

// To [batch..., channels * window, positions].
inline Value image_to_columns(Value image, const Slides& slides) {
  const Value windows =
      permute(sliding_windows(detail::with_one_batch_axis(image, 3), slides), {0, 1, 4, 5, 2, 3});
  const Shape& shape = windows.shape();
  return reshape(windows, detail::with_last_sizes(image.shape(), 3,
                                                  {shape[1] * shape[2] * shape[3], shape[4] * shape[5]}));
}

// The other way, summing what overlaps. `lengths` are the image's, one for each slide.
inline Value columns_to_image(Value columns, const Slides& slides, const Shape& lengths) {
  require(lengths.size() == slides.size(), "the image does not have {} sizes", slides.size());
  const auto axes = static_cast<int>(slides.size());
  Shape extents;
  Shape positions;
  bool overlaps = false;
  for (int i = 0; i < axes; ++i) {
    extents.emplace_back(slides[i].extent);
    positions.push_back(slides[i].positions(lengths[i]));
    overlaps = overlaps || slides[i].span() != slides[i].stride;
  }
  const Value x = detail::with_one_batch_axis(columns, 2);
  const Size channels = floor_divide(x.extent(1), product(extents));
  const Value windows = reshape(x, joined(joined({x.extent(0), channels}, extents), positions));
  std::vector<int> positions_first = all_axes(windows.rank());
  std::rotate(positions_first.begin() + 2, positions_first.end() - axes, positions_first.end());
  // A step for each element of the window saves the padded copy that overlap_add makes.
  const Value image = axes == 2 && overlaps && product(extents).value() <= 64
                          ? detail::add_each_tap(windows, slides, lengths)
                          : overlap_add(permute(windows, positions_first), 2, slides, lengths);
  return reshape(image, detail::with_last_sizes(columns.shape(), 2, joined({channels}, lengths)));
}

// Each r * r consecutive channels become a square of one channel.
inline Value pixel_shuffle(Value image, const Size& r) {
  detail::guard_shuffle_factor(image, r);
  const Value x = detail::with_one_batch_axis(image, 3);
  const Size channels = floor_divide(x.extent(1), r * r);
  const Value split = reshape(x, {x.extent(0), channels, r, r, x.extent(2), x.extent(3)});
  return reshape(permute(split, {0, 1, 4, 2, 5, 3}),
                 detail::with_last_sizes(image.shape(), 3, {channels, x.extent(2) * r, x.extent(3) * r}));
}

inline Value pixel_unshuffle(Value image, const Size& r) {
  detail::guard_shuffle_factor(image, r);
  const Value x = detail::with_one_batch_axis(image, 3);
  const Size height = floor_divide(x.extent(2), r);
  const Size width = floor_divide(x.extent(3), r);
  const Value split = reshape(x, {x.extent(0), x.extent(1), height, r, width, r});
  return reshape(permute(split, {0, 1, 3, 5, 2, 4}),
                 detail::with_last_sizes(image.shape(), 3, {x.extent(1) * r * r, height, width}));
}

// Takes a channel of [batch, channels, lengths...] from each group in turn.
inline Value channel_shuffle(Value x, const Size& groups) {
  x.builder().guard(less(0, groups), "`groups` is positive");
  const Size channels = floor_divide(x.extent(1), groups);
  const Value split = reshape(x, {x.extent(0), groups, channels, product(spatial(x.shape(), x.rank() - 2))});
  return reshape(permute(split, {0, 2, 1, 3}), x.shape());
}

}  // namespace wootz::ops
