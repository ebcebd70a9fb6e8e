#include "compiler/plan/step_cost.hpp"

#include <algorithm>
#include <set>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"

namespace wootz::plan {

using namespace ir;

namespace {

// Axes that a broadcast has stretched count as one element.
Size elements_without_repeats(const Node& node) {
  const Sizes strides = access_of(node).strides;
  Size elements = 1;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const Size& extent = node.type.shape[axis];
    elements = elements * (strides[axis] == 0 ? min(extent, 1) : extent);
  }
  return elements;
}

// For each tensor in memory, how many of its elements the kernel reads.
std::map<NodeId, Size> elements_read(const Graph& graph, const fusion::Kernel& kernel) {
  std::map<NodeId, Size> counts;
  std::set<NodeId> seen;
  for (const NodeId member : kernel.members) {
    const Node& node = graph[member];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId source = source_of(graph, node.operands[i]);
      if (std::ranges::binary_search(kernel.members, source) || is_literal(graph[source])) continue;
      if (const std::optional<Size> picked = ir::elements_read(graph, node, i)) {
        counts[source] = counts[source] + *picked;
      } else if (seen.insert(node.operands[i]).second) {
        counts[source] = counts[source] + elements_without_repeats(graph[node.operands[i]]);
      }
    }
  }
  // Windows overlap, and indices repeat.
  for (auto& [source, count] : counts) count = min(count, product(graph[source].type.shape));
  return counts;
}

Size elements_written(const Graph& graph, const Node& node) {
  if (node.is<Update>()) return product(iteration_shape(graph, node));
  const Size all = product(node.type.shape);
  return overwrites_base(node) ? ir::elements_read(graph, node, Recurrent::pool).value_or(all) : all;
}

double typical_elements(const Shape& shape) {
  double elements = 1;
  for (const Size& extent : shape) elements *= static_cast<double>(std::max<int64_t>(estimate(extent), 1));
  return elements;
}

}  // namespace

Size flops_of(const Graph& graph, const fusion::Kernel& kernel) {
  Size flops;
  for (const NodeId member : kernel.members) flops = flops + ir::flops_of(graph, graph[member]);
  return flops;
}

Size bytes_moved(const Graph& graph, const fusion::Kernel& kernel) {
  Size bytes;
  for (const auto& [source, count] : elements_read(graph, kernel)) {
    bytes = bytes + count * byte_size(graph[source].type.dtype);
  }
  for (const NodeId result : kernel.results) {
    const Node& node = graph[result];
    bytes = bytes + elements_written(graph, node) * byte_size(node.type.dtype);
  }
  return bytes;
}

WorkDivider::WorkDivider(const Graph& graph) : graph_(graph) {
  for (const auto& [source, result, place] : graph.values) {
    if (result != 0 || place.status != ValueStatus::held) continue;
    result_elements_[source] =
        typical_elements(place.region ? place.region->shape : graph[place.node].type.shape);
  }
}

std::vector<runtime::Share> WorkDivider::shares(const fusion::Kernel& kernel) const {
  if (!kernel.parts.empty()) return of_parts(kernel);
  const NodeId leader = kernel.shape.leader();
  return normalised(leader == no_node ? of_loops(kernel) : of_leader(graph_[leader]));
}

std::vector<runtime::Share> WorkDivider::normalised(const Weights& weights) {
  double total = 0;
  for (const auto& [source, weight] : weights) total += weight;
  std::vector<runtime::Share> shares;
  for (const auto& [source, weight] : weights) shares.push_back({source, static_cast<float>(weight / total)});
  return shares;
}

// Each counts by the bytes that it would move alone.
std::vector<runtime::Share> WorkDivider::of_parts(const fusion::Kernel& kernel) const {
  Weights weights;
  for (const fusion::Kernel& part : kernel.parts) {
    for (const auto& [source, share] : shares(part))
      weights[source] += share * typical_elements({bytes_moved(graph_, part)});
  }
  return normalised(weights);
}

// A step's leader also stands for what was folded into its weights, which costs nothing, and for others of
// its kind that were merged with it, which cost by the size of their results.
WorkDivider::Weights WorkDivider::of_leader(const Node& node) const {
  const Provenance& provenance = *graph_.provenance;
  const std::optional<SourceId> leader = provenance.main_source(node.origin);
  if (!leader) return {};
  std::vector<SourceId> peers = provenance.sources_of({node.origin});
  std::erase_if(peers, [&](SourceId id) {
    return provenance.sources()[id].target != provenance.sources()[*leader].target;
  });
  const bool sized = std::ranges::all_of(peers, [&](SourceId id) { return result_elements_.contains(id); });
  Weights weights;
  for (const SourceId id : peers) weights[id] = sized ? result_elements_.at(id) : 1;
  return weights;
}

// Each node counts by the elements that it goes over.
WorkDivider::Weights WorkDivider::of_loops(const fusion::Kernel& kernel) const {
  Weights weights;
  for (const NodeId member : kernel.members) {
    if (const std::optional<SourceId> source = graph_.provenance->main_source(graph_[member].origin)) {
      weights[*source] += typical_elements(iteration_shape(graph_, graph_[member]));
    }
  }
  return weights;
}

}  // namespace wootz::plan
