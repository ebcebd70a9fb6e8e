#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/rows.hpp"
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
  const Size count = scores.extent(0);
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

}  // namespace wootz::ops
