#include <algorithm>
#include <unordered_set>
#include <utility>

#include "compiler/cuda/passes/passes.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/step_layer.hpp"
#include "compiler/passes/value_numbers.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::cuda {

using namespace ir;

namespace {

bool reads_weight(const Graph& graph, const fusion::Kernel& kernel) {
  return std::ranges::any_of(kernel.members, [&](NodeId member) {
    return std::ranges::any_of(graph[member].operands, [&](NodeId id) { return is_weight(graph, id); });
  });
}

// The nodes of a fused graph that end a kernel, and are read after its layer has ended.
std::vector<NodeId> values_between_layers(const Graph& graph) {
  std::vector<NodeId> values;
  NodeId end_of_earlier_layers = 0;  // Kernels run in the order of their last nodes.
  NodeId end_of_earlier_kernels = 0;
  std::optional<LayerMark> layer;
  for (const fusion::Kernel& kernel : fusion::kernels_of(graph)) {
    const std::optional<LayerMark> before = std::exchange(layer, layer_of(graph, kernel));
    if (layer ? layer != before : reads_weight(graph, kernel)) end_of_earlier_layers = end_of_earlier_kernels;
    end_of_earlier_kernels = kernel.members.back() + 1;
    for (const NodeId member : kernel.members) {
      for (const NodeId operand : graph[member].operands) {
        const NodeId id = source_of(graph, operand);
        if (graph[id].kernel == id && id < end_of_earlier_layers) values.push_back(id);
      }
    }
  }
  return values;
}

}  // namespace

std::optional<Graph> fuse_within_layers(const Graph& graph, const PassContext& context) {
  if (context.on_cpu == nullptr) return fuse(graph);
  const ValueNumbers numbers = number_values(*context.on_cpu, graph);
  std::unordered_set<uint32_t> stored;
  for (const NodeId id : values_between_layers(*context.on_cpu)) stored.insert(numbers.on_cpu[id]);
  std::vector<bool> ends_kernel;
  for (const uint32_t number : numbers.on_gpu) ends_kernel.push_back(stored.contains(number));
  return fuse_around(graph, ends_kernel);
}

}  // namespace wootz::passes::cuda
