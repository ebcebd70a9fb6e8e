#include "compiler/codegen/sweeps.hpp"

#include <algorithm>
#include <unordered_map>

namespace wootz::codegen {

using namespace ir;

namespace {

// For each member, the most reductions that lie on one path to it, its own included.
std::unordered_map<NodeId, size_t> reduction_depths(const Graph& graph, const fusion::Kernel& kernel) {
  std::unordered_map<NodeId, size_t> depths;
  for (const NodeId member : kernel.members) {
    size_t depth = 0;
    for (const NodeId operand : graph[member].operands) {
      if (const auto found = depths.find(source_of(graph, operand)); found != depths.end())
        depth = std::max(depth, found->second);
    }
    depths[member] = depth + (graph[member].is<Reduce>() ? 1 : 0);
  }
  return depths;
}

// A scan's results are not stored between sweeps, so each sweep that needs them runs the scan again.
std::vector<NodeId> scans_needed_by(const Graph& graph, const fusion::Kernel& kernel, const Sweep& sweep) {
  std::vector<NodeId> needed = sweep.accumulated;
  needed.insert(needed.end(), sweep.stored.begin(), sweep.stored.end());
  std::vector<NodeId> scans;
  for (auto member = kernel.members.rbegin(); member != kernel.members.rend(); ++member) {
    if (std::ranges::count(needed, *member) == 0) continue;
    if (graph[*member].is<Scan>()) scans.insert(scans.begin(), *member);
    for (const NodeId operand : graph[*member].operands) {
      const NodeId source = source_of(graph, operand);
      if (!is_per_row(graph, kernel, source)) needed.push_back(source);
    }
  }
  return scans;
}

}  // namespace

std::vector<Sweep> plan_sweeps(const Graph& graph, const fusion::Kernel& kernel) {
  const std::unordered_map<NodeId, size_t> depths = reduction_depths(graph, kernel);
  // Every member leads to the last, so none is deeper.
  std::vector<Sweep> sweeps(depths.at(kernel.members.back()) + 1);
  for (const NodeId id : kernel.members) {
    const size_t depth = depths.at(id);
    const bool per_row = is_per_row(graph, kernel, id);
    if (graph[id].is<Reduce>()) sweeps[depth - 1].accumulated.push_back(id);
    if (per_row && !graph[id].is<Update>()) sweeps[depth].row_values.push_back(id);
    if (std::ranges::count(kernel.results, id) > 0)
      (per_row ? sweeps[depth].row_results : sweeps[depth].stored).push_back(id);
  }
  for (Sweep& sweep : sweeps) {
    const std::vector<NodeId> scans = scans_needed_by(graph, kernel, sweep);
    sweep.accumulated.insert(sweep.accumulated.begin(), scans.begin(), scans.end());
  }
  return sweeps;
}

bool is_per_row(const Graph& graph, const fusion::Kernel& kernel, NodeId id) {
  return graph[id].is<Reduce>() || product(iteration_shape(graph, graph[id])) == kernel.shape.rows();
}

ScalarOp combiner_of(const Node& node) {
  return node.is<Reduce>() ? node.as<Reduce>()->op : node.as<Scan>()->op;
}

}  // namespace wootz::codegen
