#pragma once

#include <algorithm>

#include "compiler/ir/access.hpp"

namespace wootz::ir {

// Whether a node is a Matmul or a Conv whose panels hold pairs of bfloat16.
inline bool is_paired(const Node& node) {
  return (node.is<Matmul>() && node.as<Matmul>()->paired) || (node.is<Conv>() && node.as<Conv>()->paired);
}

// Whether a left operand can be read in pairs: of its last axes, which make the depth, the very last is dense
// and the others move by whole pairs.
inline bool has_whole_pairs(const Node& left, int depth_axes) {
  const Sizes strides = access_of(left).strides;
  const auto is_even = [](const Size& stride) { return remainder(stride, 2) == 0; };
  return strides.back() == 1 && std::all_of(strides.end() - depth_axes, strides.end() - 1, is_even);
}

}  // namespace wootz::ir
