#include "compiler/codegen/sweeps.hpp"

#include <algorithm>

namespace wootz::codegen {

using namespace ir;

namespace {

template <class Wanted>
std::vector<NodeId> those_of(const std::vector<NodeId>& nodes, const Wanted& wanted) {
  std::vector<NodeId> chosen;
  std::ranges::copy_if(nodes, std::back_inserter(chosen), wanted);
  return chosen;
}

}  // namespace

Sweeps::Sweeps(const Graph& graph, const Kernel& kernel) : graph_(graph), kernel_(kernel) {
  for (const NodeId member : kernel.members) {
    int sweep = 0;
    for (const NodeId operand : graph[member].operands) {
      const auto found = numbers_.find(source_of(graph, operand));
      if (found != numbers_.end()) sweep = std::max(sweep, found->second);
    }
    numbers_[member] = sweep + (graph[member].is<Reduce>() ? 1 : 0);
  }
}

bool Sweeps::has_scans() const {
  return std::ranges::any_of(kernel_.members, [&](NodeId id) { return graph_[id].is<Scan>(); });
}

bool Sweeps::is_per_row(NodeId id) const {
  const Node& node = graph_[id];
  return node.is<Reduce>() || product(iteration_shape(graph_, node)) == kernel_.shape.rows();
}

std::vector<NodeId> Sweeps::row_values(int sweep) const {
  return those_of(kernel_.members, [&](NodeId id) {
    return numbers_.at(id) == sweep && is_per_row(id) && !graph_[id].is<Update>();
  });
}

std::vector<NodeId> Sweeps::row_results(int sweep) const {
  return those_of(kernel_.results, [&](NodeId id) { return numbers_.at(id) == sweep && is_per_row(id); });
}

std::vector<NodeId> Sweeps::needed_in(int sweep) const {
  std::vector<NodeId> needed = those_of(
      kernel_.members, [&](NodeId id) { return graph_[id].is<Reduce>() && numbers_.at(id) == sweep + 1; });
  std::ranges::copy_if(kernel_.results, std::back_inserter(needed),
                       [&](NodeId id) { return !is_per_row(id) && numbers_.at(id) == sweep; });
  return needed;
}

Sweep Sweeps::sweep(int sweep) const {
  const std::vector<NodeId> needed = needed_in(sweep);
  Sweep work = {scans_needed_by(needed)};
  for (const NodeId id : needed) (graph_[id].is<Reduce>() ? work.accumulated : work.stored).push_back(id);
  return work;
}

std::vector<NodeId> Sweeps::scans_needed_by(std::vector<NodeId> needed) const {
  std::vector<NodeId> scans;
  for (auto member = kernel_.members.rbegin(); member != kernel_.members.rend(); ++member) {
    if (std::ranges::count(needed, *member) == 0) continue;
    if (graph_[*member].is<Scan>()) scans.insert(scans.begin(), *member);
    for (const NodeId operand : graph_[*member].operands) {
      if (const NodeId source = source_of(graph_, operand); !is_per_row(source)) needed.push_back(source);
    }
  }
  return scans;
}

ScalarOp combiner_of(const Node& node) {
  return node.is<Reduce>() ? node.as<Reduce>()->op : node.as<Scan>()->op;
}

bool writes_apart(const Update& update, const Shape& extents, const std::vector<Size>& strides) {
  std::vector<StridedAxis> written;
  for (const IndexedAxis& axis : update.indexed) written.push_back({axis.extent, axis.stride});
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] != 0) written.push_back({extents[axis], strides[axis]});
  }
  return is_one_to_one(written);
}

}  // namespace wootz::codegen
