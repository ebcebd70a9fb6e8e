#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns/patterns.hpp"

namespace wootz::passes {

using namespace ops;

std::optional<Graph> recognize_patterns(const Graph& graph) {
  constexpr std::array all = {patterns::attention, patterns::linear, patterns::softmax,       patterns::norm,
                              patterns::gelu,      patterns::silu,   patterns::rotated_halves};
  Rewriter rewriter(graph);
  patterns::Context context(graph, rewriter);
  // Results in the shape that their pattern gave. Attention's heads may take a copy to reach the old shape,
  // only for a reader to split them again. So views start from these.
  std::unordered_map<NodeId, Value> unshaped;
  const auto replace = [&](NodeId id, const Node& node) -> patterns::Replacement {
    for (const auto pattern : all) {
      if (const patterns::Replacement result = pattern(context, id)) return result;
    }
    const auto source = node.operands.empty() ? unshaped.end() : unshaped.find(node.operands[0]);
    if (source == unshaped.end()) return std::nullopt;
    if (is_reshape(node, graph[node.operands[0]])) return source->second;
    if (node.is<View>()) return view(source->second, node.type.shape, access_of(node));
    return node.is(ScalarOp::convert) ? std::optional(convert(source->second, node.type.dtype))
                                      : std::nullopt;
  };
  rewriter.apply([&](NodeId id, const Node& node) -> patterns::Replacement {
    const patterns::Replacement result = replace(id, node);
    if (!result || result->shape() == node.type.shape) return result;
    unshaped.emplace(id, *result);
    return reshape(*result, node.type.shape);
  });
  std::optional<Graph> result = std::move(rewriter).finish();
  return result ? with_merged_views(graph, std::move(result)) : std::nullopt;
}

}  // namespace wootz::passes
