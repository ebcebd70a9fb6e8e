#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/grid_sample.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/scan_loop.hpp"
#include "compiler/ops/selection.hpp"
#include "compiler/ops/shape.hpp"

// The operators of object detectors, with torchvision's meaning. A box is (x1, y1, x2, y2).

namespace wootz::ops {
namespace detail {

// The area that two boxes share, over the area that they cover. The coordinates are along the first axis.
inline Value intersection_over_union(Value a, Value b) {
  const auto area = [](Value box) {
    return (pick(box, 0, 2) - pick(box, 0, 0)) * (pick(box, 0, 3) - pick(box, 0, 1));
  };
  const auto overlap = [&](int axis) {
    return relu(minimum(pick(a, 0, axis + 2), pick(b, 0, axis + 2)) -
                maximum(pick(a, 0, axis), pick(b, 0, axis)));
  };
  const Value shared = overlap(0) * overlap(1);
  return shared / (area(a) + area(b) - shared);
}

// x > limit, where the limit is not first rounded to the nearest float32.
inline Value is_above_exactly(Value x, double limit) {
  const auto nearest = static_cast<float>(limit);
  return x.dtype() == DType::f32 && nearest > limit ? like(x, nearest) <= x : x > limit;
}

}  // namespace detail

// Non-maximum suppression. From the highest score down, each box of [count, 4] that is still there removes
// the later ones whose intersection over union with it is above the threshold. Gives the int64 positions of
// those that are left, in that order. Equal scores keep their order.
//
// A loop visits only the boxes that stay, and compares each with all at once. So memory is linear in the
// count.
inline Value nms(Value boxes, Value scores, double threshold) {
  require(boxes.rank() == 2 && scores.rank() == 1 && is_float(boxes.dtype()),
          "it takes a matrix of floats and a vector of scores, not {} and {}", boxes.type(), scores.type());
  Builder& builder = boxes.builder();
  const Size& count = scores.extent(0);
  boxes = assume_shape(widen(boxes), {count, 4}, "the sizes of the boxes, and the number of scores and 4");
  if (count == 0) return builder.iota({0});
  const Value order = sorted_positions(scores, count, true);
  const Value coordinates = slices_at(transpose(boxes, 0, 1), 1, order);

  const auto suppress = [&](Builder& body, const Values& carried, const Values& seen) {
    const Value current = carried[0];
    const Value places = body.iota({count});
    const Value is_later = current < places;
    const Value overlaps = detail::intersection_over_union(slices_at(seen[0], 1, current), seen[0]);
    const Value stays = carried[1] & ~(is_later & detail::is_above_exactly(overlaps, threshold));
    const Value end = body.fill_size({}, count);
    const Value next = reduce_all(ScalarOp::min, select(is_later & stays, places, end));
    return Iteration{{next, stays}, next < end};
  };
  const Values start = {builder.fill_size({}, 0), builder.fill_integer({DType::boolean, {count}}, 1)};
  const Value stays = loop(size_as(builder, count, DType::boolean), start, {coordinates}, suppress)[1];
  return picked(order, true_positions(stays));
}

struct RoiAlignOptions {
  Size height = 1;  // The numbers of bins.
  Size width = 1;
  double scale = 1;  // From a box's coordinates to the image's.
  // Along each axis of a bin. With 0 or less, each box takes as many as its bins are long, rounded up.
  int64_t samples = 0;
  // A pixel's centre is half a unit from its corner, and a box may be smaller than a pixel.
  bool is_aligned = false;
};

namespace detail {

// How the boxes are divided along one axis of the image.
struct Bins {
  Value start;  // This and `length` are [boxes].
  Value length;
  Size count;
};

inline Value by_box(Value x) { return reshape(x, {x.extent(0), 1, 1, 1, 1, 1}); }

// `axis` is 0 for x and 1 for y.
inline Bins bins_along(Value regions, int axis, const RoiAlignOptions& options) {
  const auto edge = [&](int column) {
    return pick(regions, 1, column) * options.scale - (options.is_aligned ? 0.5 : 0);
  };
  const Value start = edge(1 + axis);
  const Value span = edge(3 + axis) - start;
  const Size& count = axis == 0 ? options.width : options.height;
  const Value length = options.is_aligned ? span : maximum(span, like(span, 1));
  return {start, length / size_as(regions.builder(), count, regions.dtype()), count};
}

// The two pixels around each sample along the image's axis 1 or 2, as twice as many taps. They broadcast to
// [boxes, rows of bins, columns of bins, channels, rows of taps, columns of taps].
inline Tap bin_taps(Value image, int axis, const Bins& bins, const Size& samples) {
  Builder& builder = image.builder();
  const auto real = [&](const Size& size) { return size_as(builder, size, image.dtype()); };
  const auto steps = [&](const Size& count, int along) {
    return convert(iota_along(builder, count, along, 6), image.dtype());
  };
  const auto floor = [](Value x) { return pointwise(ScalarOp::floor, {x}); };
  const Value tap = steps(2 * samples, axis + 3);
  const Value sample = floor(tap * 0.5);
  const Value side = tap - sample * 2;  // 0 for the pixel before the sample, and 1 for that after it.
  const Value length = by_box(bins.length);
  const Value position =
      by_box(bins.start) + steps(bins.count, axis) * length + (sample + 0.5) * length / real(samples);

  // Up to one pixel beyond an edge, a sample takes the edge's value.
  const Value extent = real(image.extent(axis));
  const Value inside = select(position > 0, minimum(position, extent - 1), 0);
  const Value fraction = inside - floor(inside);
  return {.index = convert(minimum(floor(inside) + side, extent - 1), DType::i64),
          .is_inside = (like(position, -1) <= position) & (position <= extent),
          .weight = select(side > 0, fraction, 1 - fraction)};
}

// [boxes, height, width, channels] from an image with its channels last, with as many samples in every bin.
inline Value bin_averages(Value image, Value regions, const Size& rows, const Size& columns,
                          const RoiAlignOptions& options) {
  const Tap y = bin_taps(image, 1, bins_along(regions, 1, options), rows);
  const Tap x = bin_taps(image, 2, bins_along(regions, 0, options), columns);
  // The taps are the last axes, so that they are summed as they are read and never stored.
  Selection pixels{
      .shape = {regions.extent(0), options.height, options.width, image.extent(3), 2 * rows, 2 * columns},
      .access = {{0, 0, 0, 1, 0, 0}}};
  const Value indices[] = {by_box(convert(pick(regions, 1, 0), DType::i64)), y.index, x.index};
  for (int axis = 0; axis < 3; ++axis) {
    pixels.indexed.push_back({image.extent(axis), dense_strides(image.shape())[axis]});
    pixels.indices.push_back(broadcast_to(indices[axis], pixels.shape));
  }
  const auto everywhere = [&](Value table) { return broadcast_to(table, pixels.shape); };
  const Value terms = select(everywhere(y.is_inside) & x.is_inside,
                             gather(image, pixels) * (everywhere(y.weight) * x.weight), 0);
  return reduce(ScalarOp::add, terms, {4, 5}, false) /
         size_as(image.builder(), max(rows * columns, 1), image.dtype());
}

// The same, with the numbers of samples that each box needs. So a large box does not slow the small ones.
inline Value adaptive_bin_averages(Value image, Value regions, const RoiAlignOptions& options) {
  constexpr int64_t most_samples = 1 << 16;
  const auto needed = [&](int axis) {
    const Value length = bins_along(regions, axis, options).length;
    return select(length > 0, pointwise(ScalarOp::ceil, {length}), 0);
  };
  const Value samples = stack({needed(1), needed(0)}, 1);
  const Value is_modest = ~(samples > most_samples);
  add_assertion(reduce_all(ScalarOp::min, is_modest), std::nullopt,
                fmt::format("no bin of roi_align is longer than {} pixels", most_samples));

  const Type result{image.dtype(), {options.height, options.width, image.extent(3)}};
  const ScanLoop each_box{.length = regions.extent(0),
                          .sequences = {regions, convert(select(is_modest, samples, 0), DType::i64)},
                          .captured = {image},
                          .results = {result}};
  return scan_loop(image.builder(), each_box, [&](Builder& /*body*/, const Values& operands) -> Values {
    const Size rows = measure(pick(operands[1], 0, 0), {0, most_samples});
    const Size columns = measure(pick(operands[1], 0, 1), {0, most_samples});
    return {pick(bin_averages(operands[2], unsqueeze(operands[0], 0), rows, columns, options), 0, 0)};
  })[0];
}

}  // namespace detail

// Divides boxes into bins, and averages evenly spaced bilinear samples in each. A row of `regions`, [boxes,
// 5], is the number of an image of [batch, channels, height, width], and then a box. Gives [boxes, channels,
// options.height, options.width].
inline Value roi_align(Value images, Value regions, const RoiAlignOptions& options) {
  require(images.rank() == 4 && is_float(images.dtype()) && regions.rank() == 2,
          "it takes a batch of images of floats and a matrix of regions, not {} and {}", images.type(),
          regions.type());
  const Value image = move_axis(widen(images), 1, -1);
  regions =
      assume_shape(convert(regions, image.dtype()), {regions.extent(0), 5}, "the length of a region and 5");
  const bool adapts = options.samples <= 0 && regions.extent(0) * options.height * options.width != 0;
  const Size samples = max(options.samples, 1);
  const Value averages = adapts ? detail::adaptive_bin_averages(image, regions, options)
                                : detail::bin_averages(image, regions, samples, samples, options);
  return move_axis(convert(averages, images.dtype()), -1, 1);
}

}  // namespace wootz::ops
