#pragma once

#include <optional>

#include "compiler/ir/graph.hpp"

// Finding the codes and scales from which a value is computed.

namespace wootz::passes {

// Elements of a node, in a shape that the context gives.
struct Elements {
  ir::NodeId node = ir::no_node;
  ir::Access access;
};

// (codes - zero point) * scale + offset, rounded to `dtype`. The codes are int8 or uint8.
struct Dequantized {
  ir::Shape shape;
  Elements codes;
  std::optional<Elements> zero_point;
  std::optional<Elements> scale;
  std::optional<Elements> offset;
  DType dtype = DType::f32;
};

// Looks through conversions, copies and views, as far as strides can follow them. It gives nothing unless
// only the codes vary along the axes from `first_shared_axis` on.
std::optional<Dequantized> find_dequantized(const ir::Graph& graph, const ir::Shape& shape,
                                            const Elements& value, size_t first_shared_axis);

}  // namespace wootz::passes
