#pragma once

#include "base/limits.hpp"

// Those that are particular to ONNX files. docs/reference/files.md lists them too.

namespace wootz::limits {

// Without external data. It is protobuf's own limit.
inline constexpr size_t onnx_bytes = size_t{1} << 31;
// Nodes, names, attributes, tensors and the like, each of which takes far more memory than file.
inline constexpr size_t onnx_items = size_t{1} << 23;
// What sparse tensors, and external ones that overlap, may add: so many bytes, and so many times the file.
inline constexpr size_t onnx_growth_bytes = size_t{1} << 28;
inline constexpr size_t onnx_growth_factor = 16;

}  // namespace wootz::limits
