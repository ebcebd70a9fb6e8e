#include "compiler/passes/step_layer.hpp"

namespace wootz::passes {

std::optional<ir::LayerMark> layer_of(const ir::Graph& graph, const fusion::Kernel& kernel) {
  const auto source_at = [&](ir::NodeId id) -> const ir::SourceOp* {
    const std::optional<ir::SourceId> source =
        id == ir::no_node ? std::nullopt : graph.provenance->main_source(graph[id].origin);
    return source ? &graph.provenance->sources()[*source] : nullptr;
  };
  if (const ir::SourceOp* leader = source_at(kernel.shape.leader())) return leader->layer;
  std::optional<ir::LayerMark> common;
  for (const ir::NodeId member : kernel.members) {
    const ir::SourceOp* source = source_at(member);
    if (source == nullptr) continue;
    if (!source->layer || (common && common != source->layer)) return std::nullopt;
    common = source->layer;
  }
  return common;
}

}  // namespace wootz::passes
