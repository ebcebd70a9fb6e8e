#pragma once

#include "compiler/ops/builder.hpp"

// Layers whose weights stay in a BlockFormat.

namespace wootz::ops {

// As the weight of a linear layer, [outputs, depth], or one such for each expert.
struct BlockMatrix {
  Value panels;  // uint8 [experts, ceil(outputs / panel_width), bytes]
  BlockFormat format;
  int64_t outputs = 0;
  int64_t depth = 0;
};

// float32 [rows, depth] to [rows, outputs]. Against quantised weights, each of their blocks' worth of `x` is
// first rounded to int8 with a scale of its own.
Value block_linear(Value x, const BlockMatrix& weight);
// The same, with the experts that int64 [rows, chosen] names: [rows, chosen or 1, depth] to
// [rows, chosen, outputs].
Value block_linear(Value x, const BlockMatrix& weight, Value experts);
// The rows that int64 [count] names, as float32 [count, depth].
Value block_rows(const BlockMatrix& weight, Value indices);

}  // namespace wootz::ops
