#pragma once

#include "compiler/codegen/memory_access.hpp"
#include "compiler/codegen/sweeps.hpp"

namespace wootz::codegen {

// Axes of a kernel's loop nest, from the outermost loop to the innermost.
using LoopOrder = std::vector<size_t>;

// What holds of a kernel without a leader on any device. Each device's loop schedule starts from this.
struct LoopAnalysis {
  ir::Shape extents;  // Of the loop nest.
  LoopOrder outer;    // The axes that tell rows apart. In a kernel without rows, all of them.
  LoopOrder inner;    // The axes along a row, which are reduced or scanned.
  std::vector<MemoryAccess> accesses;

  std::vector<Sweep> sweeps;  // Empty in a kernel without rows.
  bool has_scans = false;

  // For a scatter: the axes along which its writes go to separate slices of memory whatever the indices, so
  // that they need no order. Nothing if even writes with different indices may overlap.
  std::optional<LoopOrder> slice_axes;

  // The number of iterations of these loops together.
  ir::Size iterations(const LoopOrder& axes) const;
};

LoopAnalysis analyze_loops(const ir::Graph& graph, const fusion::Kernel& kernel);

}  // namespace wootz::codegen
