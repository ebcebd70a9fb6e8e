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

// What `x` of this dtype must exceed to be above the limit, which is not first rounded up to a float32.
inline double exact_threshold(double limit, DType dtype) {
  const auto nearest = static_cast<float>(limit);
  return dtype == DType::f32 && nearest > limit ? std::nextafter(nearest, -INFINITY) : limit;
}

// In each row of `stays`, [rows, count], each box that is still there removes the later ones that overlap it
// by more than the threshold, until `most` have been kept. The coordinates are [4, rows, count].
//
// A loop visits only the boxes that stay, and compares each with all at once. So memory is linear in the
// count.
inline Value unsuppressed(Value coordinates, Value stays, Value threshold, Value most) {
  Builder& builder = stays.builder();
  const Size rows = stays.extent(0);
  const Size count = stays.extent(1);
  const auto suppress = [&](Builder& body, const Values& carried, const Values& seen) {
    const Value current = carried[0];
    const Value end = body.fill_size({}, count);
    const Value box = picked(seen[0], broadcast_to(minimum(current, end + -1), {4, rows, 1}));
    const Value places = body.iota({count});
    const Value is_later = current < places;
    const Value left = carried[1] & ~(is_later & (seen[1] < intersection_over_union(box, seen[0])));
    const Value next = reduce(ScalarOp::min, select(is_later & left, places, end), {1}, true);
    const Value room = carried[2] + -1;
    return Iteration{{next, left, room}, (reduce_all(ScalarOp::min, next) < end) & (room > 0)};
  };
  const Value starts = size_as(builder, rows * count, DType::boolean) & (most > 0);
  const Values last =
      loop(starts, {builder.fill_size({rows, 1}, 0), stays, most}, {coordinates, threshold}, suppress);
  return last[1] & (builder.iota({count}) < last[0]);
}

}  // namespace detail

// Non-maximum suppression. From the highest score down, each box of [count, 4] that is still there removes
// the later ones whose intersection over union with it is above the threshold. Gives the int64 positions of
// those that are left, in that order. Equal scores keep their order.
inline Value nms(Value boxes, Value scores, double threshold) {
  require(boxes.rank() == 2 && scores.rank() == 1 && is_float(boxes.dtype()),
          "it takes a matrix of floats and a vector of scores, not {} and {}", boxes.type(), scores.type());
  Builder& builder = boxes.builder();
  const Size& count = scores.extent(0);
  boxes = assume_shape(widen(boxes), {count, 4}, "the sizes of the boxes, and the number of scores and 4");
  if (count == 0) return builder.iota({0});
  const Value order = sorted_positions(scores, count, true);
  const Value stays =
      detail::unsuppressed(slices_at(transpose(boxes, 0, 1), 1, unsqueeze(order, 0)),
                           builder.fill_integer({DType::boolean, {1, count}}, 1),
                           builder.fill({boxes.dtype()}, detail::exact_threshold(threshold, boxes.dtype())),
                           builder.fill_size({}, count));
  return picked(order, true_positions(stays));
}

// Each is of rank 0.
struct NmsLimits {
  Value most;           // int64: how many boxes each class of an image may keep.
  Value overlap;        // As the threshold of nms().
  OptionalValue score;  // What a box must exceed to be considered.
};

// nms() for each image and class, from float32 boxes [images, count, 4] and scores [images, classes, count].
// Gives a row (image, class, box) for each box that is left.
inline Value nms_by_class(Value boxes, Value scores, const NmsLimits& limits) {
  Builder& builder = boxes.builder();
  const Size& images = scores.extent(0);
  const Size& classes = scores.extent(1);
  const Size& count = scores.extent(2);
  const Value is_candidate =
      limits.score ? *limits.score < scores : builder.fill_integer({DType::boolean, scores.shape()}, 1);
  // Mostly few boxes pass, and only so many are sorted and compared.
  const Size width = limits.score ? measure(relu(reduce_all(ScalarOp::max, count_in_rows(is_candidate))),
                                            {0, count.range().max})
                                  : count;
  const Value order = sorted_positions(select(is_candidate, scores, -HUGE_VAL), width, true);
  const Shape rows = {images * classes, width};
  const Value numbers = order + iota_along(builder, images, 0, 3) * builder.fill_size({}, count);
  const Value coordinates =
      slices_at(transpose(reshape(boxes, {images * count, 4}), 0, 1), 1, reshape(numbers, rows));
  const Value kept = true_positions(detail::unsuppressed(
      coordinates, reshape(picked(is_candidate, order), rows), limits.overlap, limits.most));
  Values columns = detail::coordinates_of(kept, order.shape());
  columns[2] = picked(flattened(order), kept);
  return stack(columns, 1);
}

struct RoiAlignOptions {
  Size height = 1;  // The numbers of bins.
  Size width = 1;
  double scale = 1;  // From a box's coordinates to the image's.
  // Along each axis of a bin. With 0 or less, each box takes as many as its bins are long, rounded up.
  int64_t samples = 0;
  // A pixel's centre is half a unit from its corner, and a box may be smaller than a pixel.
  bool is_aligned = false;
  // As ONNX has it: the largest of the weighted pixels, in place of the mean of the samples.
  bool takes_maximum = false;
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

// The pixels at such indices. The taps are the last axes, so that they are reduced as they are read and never
// stored.
inline Value bin_pixels(Value image, Value regions, Value rows, Value columns) {
  Selection pixels{.shape = {regions.extent(0), rows.extent(1), columns.extent(2), image.extent(3),
                             rows.extent(4), columns.extent(5)},
                   .access = {{0, 0, 0, 1, 0, 0}}};
  const Value indices[] = {by_box(convert(pick(regions, 1, 0), DType::i64)), rows, columns};
  for (int axis = 0; axis < 3; ++axis) {
    pixels.indexed.push_back({image.extent(axis), dense_strides(image.shape())[axis]});
    pixels.indices.push_back(broadcast_to(indices[axis], pixels.shape));
  }
  return gather(image, pixels);
}

// [boxes, height, width, channels] from an image with its channels last, with as many samples in every bin.
inline Value bin_averages(Value image, Value regions, const Size& rows, const Size& columns,
                          const RoiAlignOptions& options) {
  const Tap y = bin_taps(image, 1, bins_along(regions, 1, options), rows);
  const Tap x = bin_taps(image, 2, bins_along(regions, 0, options), columns);
  const Value pixels = bin_pixels(image, regions, y.index, x.index);
  const auto everywhere = [&](Value table) { return broadcast_to(table, pixels.shape()); };
  const Value terms =
      select(everywhere(y.is_inside) & x.is_inside, pixels * (everywhere(y.weight) * x.weight), 0);
  if (options.takes_maximum) {
    return select(size_as(image.builder(), rows * columns, DType::boolean),
                  reduce(ScalarOp::max, terms, {4, 5}, false), 0);
  }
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

// The pixels that bins of whole pixels cover along the image's axis 1 or 2. A short bin repeats its last.
// Also gives whether each bin has any.
inline std::pair<Value, Value> covered_pixels(Value image, Value regions, int axis, const Size& count,
                                              double scale) {
  Builder& builder = image.builder();
  const auto real = [&](const Size& size) { return size_as(builder, size, image.dtype()); };
  const auto edge = [&](int column) {
    const Value exact = by_box(pick(regions, 1, column)) * scale;
    return odd_extension(exact, pointwise(ScalarOp::floor, {abs(exact) + 0.5}));
  };
  const Value start = edge(3 - axis);
  const Value length = maximum(edge(5 - axis) - start + 1, real(1)) / real(count);
  const Value bins = convert(iota_along(builder, count, axis, 6), image.dtype());
  const auto border = [&](ScalarOp rounding, Value bin) {
    const Value place = start + pointwise(rounding, {bin * length});
    return convert(select(place > 0, minimum(place, real(image.extent(axis))), 0), DType::i64);
  };
  const Value first = border(ScalarOp::floor, bins);
  const Value end = border(ScalarOp::ceil, bins + 1);
  const Size longest = measure(relu(reduce_all(ScalarOp::max, end - first)), {0, INT32_MAX});
  return {relu(minimum(first + iota_along(builder, longest, axis + 3, 6), end + -1)), first < end};
}

// With the channels last, and the regions in the same dtype.
inline std::pair<Value, Value> image_and_regions(Value images, Value regions) {
  require(images.rank() == 4 && is_float(images.dtype()) && regions.rank() == 2,
          "it takes a batch of images of floats and a matrix of regions, not {} and {}", images.type(),
          regions.type());
  const Value image = move_axis(widen(images), 1, -1);
  return {image, assume_shape(convert(regions, image.dtype()), {regions.extent(0), 5},
                              "the length of a region and 5")};
}

}  // namespace detail

// Divides boxes into bins, and averages evenly spaced bilinear samples in each. A row of `regions`, [boxes,
// 5], is the number of an image of [batch, channels, height, width], and then a box. Gives [boxes, channels,
// options.height, options.width].
inline Value roi_align(Value images, Value given_regions, const RoiAlignOptions& options) {
  const auto [image, regions] = detail::image_and_regions(images, given_regions);
  const bool adapts = options.samples <= 0 && regions.extent(0) * options.height * options.width != 0;
  const Size samples = max(options.samples, 1);
  const Value averages = adapts ? detail::adaptive_bin_averages(image, regions, options)
                                : detail::bin_averages(image, regions, samples, samples, options);
  return move_axis(convert(averages, images.dtype()), -1, 1);
}

// The same with the boxes rounded to whole pixels, and the largest of each bin. An empty bin gives 0.
inline Value roi_pool(Value images, Value given_regions, const Size& height, const Size& width,
                      double scale) {
  const auto [image, regions] = detail::image_and_regions(images, given_regions);
  const auto [rows, has_rows] = detail::covered_pixels(image, regions, 1, height, scale);
  const auto [columns, has_columns] = detail::covered_pixels(image, regions, 2, width, scale);
  const Value largest =
      reduce(ScalarOp::max, detail::bin_pixels(image, regions, rows, columns), {4, 5}, true);
  const Value maxima = reshape(select(has_rows & has_columns, largest, 0), without_last(largest.shape(), 2));
  return move_axis(convert(maxima, images.dtype()), -1, 1);
}

}  // namespace wootz::ops
