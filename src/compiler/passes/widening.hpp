#pragma once

#include <algorithm>

#include "compiler/ir/graph.hpp"

namespace wootz::passes {

constexpr bool is_byte(DType dtype) { return dtype == DType::i8 || dtype == DType::u8; }

// Whether a node converts a 16-bit float to float32.
inline bool is_widening(const ir::Graph& graph, const ir::Node& node) {
  return node.is(ir::ScalarOp::convert) && is_half(graph[node.operands[0]].type.dtype);
}

// Whether a value's elements were converted from `dtype`, and since then only moved.
inline bool is_widened_from(const ir::Graph& graph, ir::NodeId id, DType dtype) {
  while (graph[id].is<ir::View>() || graph[id].is(ir::ScalarOp::copy)) id = graph[id].operands[0];
  return graph[id].is(ir::ScalarOp::convert) && graph[graph[id].operands[0]].type.dtype == dtype;
}

// Whether a narrow constant of this shape must stay narrow. A vector, such as a bias, is small beside the
// matrix that it goes with, and saves its kernel a conversion if it is stored as float32.
inline bool is_too_large_to_widen(const ir::Shape& shape) {
  const bool is_vector = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  return estimate(product(shape)) > (is_vector ? 1 << 16 : 1 << 10);
}

}  // namespace wootz::passes
