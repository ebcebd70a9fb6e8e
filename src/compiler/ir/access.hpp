#pragma once

#include "compiler/ir/graph.hpp"

// Reasoning about which elements a view reads.

namespace wootz::ir {

struct StridedAxis {
  Size extent;
  Size stride;
  bool operator==(const StridedAxis&) const = default;
};

// The fewest axes that walk the same positions in the same order.
std::vector<StridedAxis> coalesce(const Shape& shape, const Sizes& strides);

// Whether the positions are consecutive.
bool is_dense(const Shape& shape, const Sizes& strides);

// Whether no two coordinates can have the same position. False if that cannot be proved.
bool is_one_to_one(std::vector<StridedAxis> axes);

// The lowest and the highest, for a shape that is not empty.
std::array<Size, 2> extreme_positions(const Shape& shape, const Access& access);
// Whether all positions are from 0 to below `count`. False if that cannot be proved.
bool stays_within(const Shape& shape, const Access& access, const Size& count);

// Whether `view` is a View of all of `source`, in its order.
bool is_reshape(const Node& view, const Node& source);

// One access in place of `outer`, which reads the tensor that `inner` gives, if strides can express it.
std::optional<Access> compose(const Shape& outer_shape, const Access& outer, const Shape& inner_shape,
                              const Access& inner);

// How a node reads its source if it is a View, and otherwise how it reads itself.
Access access_of(const Node& node);
// The operand of a View, or else the node itself.
NodeId source_of(const Graph& graph, NodeId id);

}  // namespace wootz::ir
