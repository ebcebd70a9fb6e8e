#pragma once

#include "formats/onnx/model.hpp"

namespace wootz::onnx {

inline constexpr int64_t oldest_opset = 7;
inline constexpr int64_t latest_opset = 29;
inline constexpr size_t most_nodes = size_t{1} << 20;

// Throws Error, naming them all, if any operators have no lowering in their opsets. It also refuses a model
// whose functions call themselves, or that is past the limits once they are written out.
void require_supported(const ModelProto& model);

}  // namespace wootz::onnx
