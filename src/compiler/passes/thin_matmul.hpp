#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::passes {

// Whether a Matmul has so few columns that most of a panel would be empty, and dot products do better.
inline bool has_few_columns(const ir::Node& matmul, const ir::Size& depth) {
  constexpr int64_t most_columns = 4;
  constexpr int64_t shortest_dot = 64;  // From here, adding up the lanes is a small part of one.
  const ir::Size& columns = matmul.type.shape.back();
  return columns == 1 || (columns.range().max <= most_columns && estimate(depth) >= shortest_dot);
}

// Whether there is nothing to sum. A short sum stays with the tile, whose multiply-adds round as eager's do.
inline bool is_shallow(const ir::Size& depth) { return depth.range().max <= 1; }

}  // namespace wootz::passes
