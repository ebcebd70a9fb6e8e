#include "frontends/onnx/ops/window.hpp"

#include <algorithm>

namespace wootz::onnx {

AutoPad auto_pad(OnnxCall& c) {
  using enum AutoPad;
  return c.named<AutoPad>("auto_pad", {{"NOTSET", none},
                                       {"", none},
                                       {"VALID", valid},
                                       {"SAME_UPPER", same_upper},
                                       {"SAME_LOWER", same_lower}});
}

std::vector<int64_t> per_axis(OnnxCall& c, OnnxCall::Name name, size_t count, int64_t least) {
  std::vector<int64_t> given = c.integers(name);
  if (given.empty()) given.resize(count, least);
  require(given.size() == count, "its attribute {} must have {} numbers, not {}", name, count, given.size());
  for (const int64_t number : given) {
    require(number >= least && number <= INT32_MAX, "its attribute {} has {}, which is not between {} and {}",
            name, number, least, INT32_MAX);
  }
  return given;
}

std::vector<int64_t> kernel_shape(OnnxCall& c, ops::Value x) {
  require(x.rank() > 2, "it needs a batch, channels and at least one more axis, not {}", x.type());
  require(!c.integers("kernel_shape").empty(), "it lacks its attribute kernel_shape");
  return per_axis(c, "kernel_shape", x.rank() - 2, 1);
}

ops::Slides explicit_slides(OnnxCall& c, const std::vector<int64_t>& extents) {
  const size_t axes = extents.size();
  const std::vector<int64_t> strides = per_axis(c, "strides", axes, 1);
  const std::vector<int64_t> dilations = per_axis(c, "dilations", axes, 1);
  const std::vector<int64_t> pads = per_axis(c, "pads", 2 * axes, 0);
  require(auto_pad(c) == AutoPad::none || std::ranges::count(pads, 0) == std::ssize(pads),
          "it has both auto_pad and pads");
  ops::Slides slides;
  for (size_t i = 0; i < axes; ++i) {
    require(extents[i] > 0, "a window's size must be positive");
    slides.push_back({extents[i], strides[i], dilations[i], {pads[i], pads[axes + i]}});
  }
  return slides;
}

ops::Slides slides_over(OnnxCall& c, ops::Value x, const std::vector<int64_t>& extents) {
  ops::Slides slides = explicit_slides(c, extents);
  const AutoPad mode = auto_pad(c);
  if (mode == AutoPad::none || mode == AutoPad::valid) return slides;
  for (int axis = -static_cast<int>(slides.size()); ops::Slide& slide : slides)
    slide.padding = ops::Padding::split(slide.same_padding(x.extent(axis++)), mode == AutoPad::same_upper);
  return slides;
}

}  // namespace wootz::onnx
