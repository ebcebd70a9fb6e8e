#pragma once

#include "compiler/ops/window.hpp"
#include "frontends/onnx/call.hpp"

// The attributes that convolutions and pools share.

namespace wootz::onnx {

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };
AutoPad auto_pad(OnnxCall& c);

// An attribute with `count` numbers, none below `least`. If it is left out, each is that.
std::vector<int64_t> per_axis(OnnxCall& c, OnnxCall::Name name, size_t count, int64_t least);
// kernel_shape, for an input with a batch and channels.
std::vector<int64_t> kernel_shape(OnnxCall& c, ops::Value x);
// Reads strides, dilations and pads.
ops::Slides explicit_slides(OnnxCall& c, const std::vector<int64_t>& extents);
// The same with auto_pad, for a window that slides over the last axes of `x`.
ops::Slides slides_over(OnnxCall& c, ops::Value x, const std::vector<int64_t>& extents);

}  // namespace wootz::onnx
