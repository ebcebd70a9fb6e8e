#pragma once

#include "compiler/ops/convolution.hpp"
#include "frontends/onnx/call.hpp"

namespace wootz::onnx {

// Reads the attributes of Conv, and checks the operands against them. ops::convolve() applies the result.
ops::Convolution read_convolution(OnnxCall& c, ops::Value x, ops::Value weight, ops::OptionalValue bias);

}  // namespace wootz::onnx
