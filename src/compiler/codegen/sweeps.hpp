#pragma once

#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen {

// One pass along a row, and the work on per-row values that comes just before it. A softmax has three: for
// the maximum, for the sum, and to store the result.
struct Sweep {
  std::vector<ir::NodeId> row_values;   // Computed once for the row.
  std::vector<ir::NodeId> row_results;  // Stored once for the row.
  std::vector<ir::NodeId>
      accumulated;                 // The scans that the pass needs, and then the reductions that it feeds.
  std::vector<ir::NodeId> stored;  // Results with a value for each element.

  // Without one there is only the per-row work, as after the last reduction of a sum.
  bool has_loop() const { return !accumulated.empty() || !stored.empty(); }
};

// For a kernel with rows. Each node goes in the first sweep by which all reductions that it needs are
// finished.
std::vector<Sweep> plan_sweeps(const ir::Graph& graph, const fusion::Kernel& kernel);

// Whether a node of a kernel with rows has one value for each row, and not one for each element.
bool is_per_row(const ir::Graph& graph, const fusion::Kernel& kernel, ir::NodeId id);

// Of a Reduce or a Scan.
ir::ScalarOp combiner_of(const ir::Node& node);

}  // namespace wootz::codegen
