#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "base/joined.hpp"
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
  Sizes before(2);
  Sizes after(2);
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

// A transposed convolution of sequences whose window is a whole number of strides. Each position within a
// stride has filters of its own in a plain convolution, which then gives the result in order.
inline Value convolve_by_phases(const Convolution& conv, const Size& length) {
  const Slide& slide = conv.slides[0];
  const int64_t taps = slide.extent / slide.stride;
  const Size& channels = conv.weight.extent(0);
  const Size& filters = conv.weight.extent(1);
  const Value phases = flip(reshape(conv.weight, {channels, filters, taps, slide.stride}), 2);
  const Value weight = reshape(permute(phases, {3, 1, 0, 2}), {filters * slide.stride, channels, 1, taps});
  OptionalValue bias;
  if (conv.bias) bias = reshape(broadcast_to(*conv.bias, {slide.stride, filters}), {weight.extent(0)});
  const Value y =
      conv2d(unsqueeze(conv.x, 2), weight, bias, {.extent = {1, taps}, .padding = {0, taps - 1}}, 1);
  const Value all = reshape(move_axis(y, 1, -1), {y.extent(0), y.extent(3) * slide.stride, filters});
  return transpose(slice(all, 1, slide.padding.before, length), 1, 2);
}

// What each position adds to the result: [groups, batch, positions..., extents..., filters of a group].
inline Value transposed_windows(const Convolution& conv) {
  const Shape& filter = conv.weight.shape();
  const Size depth = filter[0].value() / conv.groups;
  const Shape positions = spatial(conv.x.shape(), conv.axes());
  const Shape extents = spatial(filter, conv.axes());
  const Size& batch = conv.x.extent(0);
  const Value rows = transpose(
      reshape(move_axis(widen(conv.x), 1, -1), {batch * product(positions), conv.groups, depth}), 0, 1);
  const Value matrices =
      reshape(move_axis(widen(conv.weight), 1, -1), {conv.groups, depth, product(extents) * filter[1]});
  const Shape shape = joined(joined(joined({conv.groups, batch}, positions), extents), {filter[1]});
  return reshape(matmul(rows, conv.groups == 1 ? pick(matrices, 0, 0) : matrices), shape);
}

// The same with a filter for each channel, which then make one group.
inline Value transposed_depthwise_windows(const Convolution& conv) {
  const Shape before = joined({1, conv.x.extent(0)}, spatial(conv.x.shape(), conv.axes()));
  const Value pixels =
      reshape(move_axis(widen(conv.x), 1, -1), joined(joined(before, Shape(conv.axes(), 1)), {conv.groups}));
  return pixels * copy(move_axis(pick(widen(conv.weight), 1, 0), 0, -1));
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
// No product is with an inserted zero.
inline Value convolve_transposed(const Convolution& conv, const std::vector<int64_t>& extra) {
  const Shape& filter = conv.weight.shape();
  require(conv.x.dtype() == conv.weight.dtype() && conv.groups > 0 && filter[0].value() % conv.groups == 0,
          "cannot convolve {} with {} in {} groups", conv.x.type(), conv.weight.type(), conv.groups);
  Shape lengths;
  for (int i = 0; i < conv.axes(); ++i) {
    const Slide& slide = conv.slides[i];
    lengths.push_back((conv.x.extent(2 + i) - 1) * slide.stride + slide.span() - slide.padding.total() +
                      extra[i]);
  }
  const Slide& first = conv.slides[0];
  // With fewer columns, the product would leave lanes idle.
  const bool has_phases = conv.axes() == 1 && conv.groups == 1 && first.dilation == 1 &&
                          first.extent % first.stride == 0 &&
                          filter[1].value() >= ceil_divide(panel_width, first.stride).value();
  if (has_phases && always(less_equal(extra[0], first.padding.after)))
    return detail::convolve_by_phases(conv, lengths[0]);

  const bool is_depthwise = filter[0] == conv.groups && filter[1] == 1;
  const Value windows =
      is_depthwise ? detail::transposed_depthwise_windows(conv) : detail::transposed_windows(conv);
  const Size& batch = conv.x.extent(0);
  const Value grouped = move_axis(overlap_add(windows, 2, conv.slides, lengths), 0, -2);
  lengths.insert(lengths.begin(), batch);
  lengths.push_back(filter[1] * conv.groups);
  Value sums = reshape(grouped, lengths);
  if (conv.bias) sums = sums + convert(*conv.bias, sums.dtype());
  return move_axis(convert(sums, conv.x.dtype()), -1, 1);
}

}  // namespace wootz::ops
