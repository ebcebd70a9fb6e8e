#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

// Convolutions over one to three axes, and their transposes.
namespace wootz::ops {

struct Convolution {
  Value x;       // [batch, channels, lengths...]
  Value weight;  // [filters, channels of a group, extents...], of fixed sizes.
  OptionalValue bias;
  Slides slides;
  int64_t groups = 1;

  int axes() const { return static_cast<int>(slides.size()); }
};

namespace detail {

// The primitive has a fixed padding, alike at both ends. Any other is added to the input.
inline Convolution with_even_padding(Convolution conv) {
  std::vector<Size> before(2);
  std::vector<Size> after(2);
  for (const Slide& slide : conv.slides) {
    before.push_back(slide.padding.before);
    after.push_back(slide.padding.after);
  }
  if (before == after && is_static(before)) return conv;
  // Channels last, as the primitive reads them.
  std::ranges::rotate(before, before.begin() + 1);
  std::ranges::rotate(after, after.begin() + 1);
  conv.x = move_axis(pad(move_axis(conv.x, 1, -1), before, after), -1, 1);
  for (Slide& slide : conv.slides) slide.padding = 0;
  return conv;
}

// Over the first two spatial axes, or the only one.
inline Value convolve_images(const Convolution& conv, Value images, Value weight) {
  const Slide rows = conv.axes() == 1 ? Slide{} : conv.slides[0];
  const Slide& columns = conv.slides[conv.axes() == 1 ? 0 : 1];
  const Window window{{rows.extent, columns.extent},
                      {rows.stride, columns.stride},
                      {rows.dilation, columns.dilation},
                      {rows.padding.before.value(), columns.padding.before.value()}};
  return conv2d(images, weight, conv.bias, window, conv.groups);
}

// Each position of the window along the last axis is an image, with the channels of all the planes in it.
inline Value convolve_volumes(const Convolution& conv) {
  const Value planes = permute(sliding_windows(conv.x, {conv.slides[2]}), {0, 4, 2, 3, 1, 5});
  const Shape& shape = planes.shape();
  const Value images = reshape(planes, {shape[0] * shape[1], shape[2], shape[3], shape[4] * shape[5]});
  const Shape& filter = conv.weight.shape();
  const Value weight = reshape(permute(conv.weight, {0, 1, 4, 2, 3}),
                               {filter[0], filter[1] * filter[4], filter[2], filter[3]});
  const Value y = convolve_images(conv, permute(images, {0, 3, 1, 2}), weight);
  return permute(reshape(y, {shape[0], shape[1], y.extent(1), y.extent(2), y.extent(3)}), {0, 2, 3, 4, 1});
}

// A sum of 2-D convolutions of planes, one for each tap along the first axis, which stay depthwise.
inline Value convolve_volumes_depthwise(const Convolution& conv) {
  require(conv.x.dtype() == conv.weight.dtype(), "cannot convolve {} with {}", conv.x.type(),
          conv.weight.type());
  const Slide& slide = conv.slides[0];
  const Size planes = slide.positions(conv.x.extent(2));
  conv.x.builder().guard(less(0, planes),
                         fmt::format("an axis of size {} to hold a window", conv.x.extent(2)));
  const Shape border = {0, slide.padding.before, 0, 0, 0};
  // The copy puts the channels last once for all taps.
  const Value volumes = pad(pointwise(ScalarOp::copy, {move_axis(widen(conv.x), 1, -1)}), border, border);
  const Shape images = {volumes.extent(0) * planes, volumes.extent(2), volumes.extent(3), volumes.extent(4)};
  const Convolution flat{conv.x, conv.weight, {}, {conv.slides[1], conv.slides[2]}, conv.groups};
  const auto term = [&](int64_t tap) {
    const Value taken = reshape(slice(volumes, 1, tap * slide.dilation, planes, slide.stride), images);
    return move_axis(convolve_images(flat, move_axis(taken, -1, 1), pick(widen(conv.weight), 2, tap)), 1, -1);
  };
  Value sums = term(0);
  for (int64_t tap = 1; tap < slide.extent; ++tap) sums = sums + term(tap);
  if (conv.bias) sums = sums + convert(*conv.bias, sums.dtype());
  const Shape shape = {volumes.extent(0), planes, sums.extent(1), sums.extent(2), sums.extent(3)};
  return move_axis(reshape(convert(sums, conv.x.dtype()), shape), -1, 1);
}

}  // namespace detail

inline Value convolve(const Convolution& given) {
  const Convolution conv = detail::with_even_padding(given);
  if (conv.axes() == 3 && conv.groups > 1 && conv.weight.extent(1) == 1)
    return detail::convolve_volumes_depthwise(conv);
  if (conv.axes() == 3) return detail::convolve_volumes(conv);
  if (conv.axes() == 2) return detail::convolve_images(conv, conv.x, conv.weight);
  return pick(detail::convolve_images(conv, unsqueeze(conv.x, -2), unsqueeze(conv.weight, -2)), -2, 0);
}

// The weight is [channels, filters of a group, extents...], and `extra` lengthens each axis of the result.
// One matmul gives the window that each input position adds to the result, so no product is with an inserted
// zero.
inline Value convolve_transposed(const Convolution& conv, const std::vector<int64_t>& extra) {
  const Shape& filter = conv.weight.shape();
  require(conv.x.dtype() == conv.weight.dtype() && conv.groups > 0 && filter[0].value() % conv.groups == 0,
          "cannot convolve {} with {} in {} groups", conv.x.type(), conv.weight.type(), conv.groups);
  const Size depth = filter[0].value() / conv.groups;
  const Shape positions = spatial(conv.x.shape(), conv.axes());
  const Shape extents = spatial(filter, conv.axes());
  const Size& batch = conv.x.extent(0);
  const Value rows = transpose(
      reshape(move_axis(widen(conv.x), 1, -1), {batch * product(positions), conv.groups, depth}), 0, 1);
  const Value matrices =
      reshape(move_axis(widen(conv.weight), 1, -1), {conv.groups, depth, product(extents) * filter[1]});

  Shape shape = {conv.groups, batch};
  shape.insert(shape.end(), positions.begin(), positions.end());
  shape.insert(shape.end(), extents.begin(), extents.end());
  shape.push_back(filter[1]);
  const Value windows = reshape(matmul(rows, conv.groups == 1 ? pick(matrices, 0, 0) : matrices), shape);

  Shape lengths;
  for (int i = 0; i < conv.axes(); ++i) {
    const Slide& slide = conv.slides[i];
    lengths.push_back((positions[i] - 1) * slide.stride + slide.span() - slide.padding.total() + extra[i]);
  }
  const Value grouped = move_axis(overlap_add(windows, 2, conv.slides, lengths), 0, -2);
  lengths.insert(lengths.begin(), batch);
  lengths.push_back(filter[1] * conv.groups);
  Value sums = reshape(grouped, lengths);
  if (conv.bias) sums = sums + convert(*conv.bias, sums.dtype());
  return move_axis(convert(sums, conv.x.dtype()), -1, 1);
}

}  // namespace wootz::ops
