#pragma once

#include "compiler/ir/op.hpp"

namespace wootz::ir {

// The weights of a QuantizedProduct are int8 [groups, panels, lines, line_bytes]. A line has four bytes for
// each of a panel's columns. Each block of depth starts with a line that holds the sums of its columns, as
// int32, from which a kernel corrects for the zero point. Its other lines hold four consecutive weights of
// each column. Past the last column, and the end of the depth, they are zeros.
struct QuantizedPanels {
  static constexpr int64_t quad = 4;
  static constexpr int64_t line_bytes = panel_width * quad;
  // Its sums cannot overflow, and its lines are as many as a CPU's kernel takes at a time.
  static constexpr int64_t longest_block = 3008;

  int64_t groups = 1;
  int64_t columns = 0;  // In each group.
  int64_t depth = 0;
  int64_t block = 0;

  int64_t panels() const { return (columns + panel_width - 1) / panel_width; }
  int64_t blocks() const { return (depth + block - 1) / block; }
  int64_t lines_per_block() const { return 1 + block / quad; }
  std::vector<int64_t> shape() const { return {groups, panels(), blocks() * lines_per_block(), line_bytes}; }

  // Of the first weight of a block in a column. Each further quad is line_bytes on.
  int64_t position(int64_t group, int64_t column, int64_t block_index) const {
    const int64_t panel = group * panels() + column / panel_width;
    return ((panel * blocks() + block_index) * lines_per_block() + 1) * line_bytes +
           column % panel_width * quad;
  }
};

// The sums of a float image are in these units. Its weights' scales come later, and until then the sums are
// up to 128 times the depth larger than its elements, which could overflow though the layer's result is
// finite.
inline constexpr float float_sum_unit = 0x1p24F;

// For the result's last axis and the image's, which must be whole groups.
inline QuantizedPanels panels_of(const QuantizedProduct& op, int64_t filters, int64_t channels) {
  return {op.groups, filters / op.groups, channels / op.groups * op.window.extent[0] * op.window.extent[1],
          op.block};
}

}  // namespace wootz::ir
