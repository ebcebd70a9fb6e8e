#include "compiler/ir/access.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/tied_weights.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

// The panels are the same nodes as pack-weights and arrange-operands will make, so the two come to share
// them.
std::optional<Graph> tie_embeddings(const Graph& graph, const PassContext& context) {
  const TiedWeights tied(context.module);
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    const Projection* projection = node.is<Gather>() ? tied.find(graph, node) : nullptr;
    if (projection == nullptr) return std::nullopt;
    const Value matrix =
        merged(view(rewriter[source_of(graph, node.operands[0])], projection->shape, projection->access));
    const Value panels = dense(projection->is_paired ? in_paired_panels(matrix) : in_panels(matrix));
    const int64_t together = projection->is_paired ? 2 : 1;
    return lookup_in_panels(node, panels, rewriter[node.operands[1]], together,
                            [&](int64_t k) { return k / together * together * panel_width + k % together; });
  });
  std::optional<Graph> result = std::move(rewriter).finish();
  return result ? with_merged_views(graph, std::move(result)) : std::nullopt;
}

}  // namespace wootz::passes
