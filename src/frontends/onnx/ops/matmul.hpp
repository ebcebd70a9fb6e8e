#pragma once

#include "frontends/onnx/call.hpp"

namespace wootz::onnx {

// MatMul of two widened values.
ops::Value broadcast_matmul(OnnxCall& c, ops::Value a, ops::Value b);
// Gemm of the node's inputs, before it is rounded to their type.
ops::Value general_matmul(OnnxCall& c);

}  // namespace wootz::onnx
