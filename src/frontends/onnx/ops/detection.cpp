#include "compiler/ops/detection.hpp"
#include "frontends/onnx/lowering.hpp"
#include "frontends/onnx/ops/window.hpp"

namespace wootz::onnx {
namespace {

using ops::Value;

// From any two opposite corners, or from a centre and a size.
Value box_corners(Value boxes, bool has_centres) {
  const Value first = ops::slice(boxes, 2, 0, 2);
  const Value second = ops::slice(boxes, 2, 2, 2);
  if (has_centres) return ops::concat({first - second * 0.5, first + second * 0.5}, 2);
  return ops::concat({ops::minimum(first, second), ops::maximum(first, second)}, 2);
}

Results lower_non_max_suppression(OnnxCall& c) {
  const Value scores = ops::convert(c.value(1), DType::f32);
  require(scores.rank() == 3, "its scores must have 3 axes, not {}", scores.rank());
  const Value boxes =
      ops::assume_shape(ops::convert(c.value(0), DType::f32), {scores.extent(0), scores.extent(2), 4},
                        "the sizes that the boxes have and need");
  const auto number = [&](int input, DType dtype) {
    return c.has(input) ? ops::reshape(ops::convert(c.value(input), dtype), {})
                        : c.builder().fill({dtype}, 0);
  };
  // Boxes that do not meet never remove each other.
  ops::NmsLimits limits{number(2, DType::i64), ops::relu(number(3, DType::f32))};
  if (c.has(4)) limits.score = number(4, DType::f32);
  return ops::nms_by_class(box_corners(boxes, c.flag("center_point_box")), scores, limits);
}

int64_t roi_bins(OnnxCall& c, OnnxCall::Name name) {
  const int64_t count = c.integer(name, 1);
  require(count > 0 && count <= INT32_MAX, "{} cannot be {}", name, count);
  return count;
}

Results lower_roi_align(OnnxCall& c) {
  const Value boxes = ops::widen(c.value(1));
  const Value regions = ops::concat({ops::unsqueeze(ops::convert(c.value(2), boxes.dtype()), 1), boxes}, 1);
  const bool is_aligned =
      c.opset() >= 16 &&
      c.named<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}});
  return ops::roi_align(c.value(0), regions,
                        {.height = roi_bins(c, "output_height"),
                         .width = roi_bins(c, "output_width"),
                         .scale = c.real("spatial_scale", 1),
                         .samples = c.integer("sampling_ratio", 0),
                         .is_aligned = is_aligned,
                         .takes_maximum = c.named<bool>("mode", {{"avg", false}, {"max", true}})});
}

Results lower_max_roi_pool(OnnxCall& c) {
  require(c.has("pooled_shape"), "it lacks its attribute pooled_shape");
  const std::vector<int64_t> bins = per_axis(c, "pooled_shape", 2, 1);
  return ops::roi_pool(c.value(0), c.value(1), bins[0], bins[1], c.real("spatial_scale", 1));
}

constexpr Lowering detection_table[] = {
    {"NonMaxSuppression", lower_non_max_suppression},
    {"RoiAlign", lower_roi_align},
    {"MaxRoiPool", lower_max_roi_pool},
};

}  // namespace

std::span<const Lowering> detection_lowerings() { return detection_table; }

}  // namespace wootz::onnx
