#pragma once

#include <unordered_map>

#include "compiler/ir/kernel_shape.hpp"

namespace wootz::codegen {

// One pass along a row.
struct Sweep {
  std::vector<ir::NodeId> accumulated;  // The scans that it runs anew, and then the reductions that it feeds.
  std::vector<ir::NodeId> stored;

  bool is_empty() const { return accumulated.empty() && stored.empty(); }
};

// What a kernel with rows does when. A node's sweep is the first in which all the reductions that it needs
// are finished.
class Sweeps {
 public:
  Sweeps(const ir::Graph& graph, const ir::Kernel& kernel);

  int count() const { return numbers_.at(kernel_.members.back()) + 1; }
  bool has_scans() const;
  bool is_per_row(ir::NodeId id) const;

  // What is computed, and what is stored, once for each row just before a sweep.
  std::vector<ir::NodeId> row_values(int sweep) const;
  std::vector<ir::NodeId> row_results(int sweep) const;
  // The reductions that a sweep feeds, and then the results that it stores.
  std::vector<ir::NodeId> needed_in(int sweep) const;
  Sweep sweep(int sweep) const;

 private:
  std::vector<ir::NodeId> scans_needed_by(std::vector<ir::NodeId> needed) const;

  const ir::Graph& graph_;
  const ir::Kernel& kernel_;
  std::unordered_map<ir::NodeId, int> numbers_;
};

// Of a Reduce or a Scan.
ir::ScalarOp combiner_of(const ir::Node& node);

// Whether a scatter's writes meet only where they have the same indices and the same coordinates along each
// axis whose stride is not zero.
bool writes_apart(const ir::Update& update, const ir::Shape& extents, const std::vector<ir::Size>& strides);

}  // namespace wootz::codegen
