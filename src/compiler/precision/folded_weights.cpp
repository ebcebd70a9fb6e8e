#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/precision/narrow_precision.hpp"

namespace wootz::precision {

using namespace ops;

namespace {

// A lookup at fixed positions, such as a speech encoder's, has been folded. A large one is a table still.
std::optional<Value> as_lookup(Builder& builder, const Node& node, const std::vector<Value>& /*operands*/) {
  constexpr int64_t large = 1 << 18;
  const Shape& shape = node.type.shape;
  if (!node.is<Constant>() || shape.size() < 2 || product(shape).value() < large) return std::nullopt;
  const std::optional<SourceId> source = builder.provenance().main_source(node.origin);
  if (!source || builder.provenance().sources()[*source].target != "aten.embedding.default")
    return std::nullopt;
  const Size rows = product(without_last(shape));
  const Value table = reshape(builder.add_like(node, {}), {rows, shape.back()});
  return reshape(slices_at(table, 0, builder.iota({rows})), shape);
}

}  // namespace

Graph with_folded_weights(const Graph& graph) {
  Graph result = passes::choose_layout(graph).value_or(graph);
  result = passes::fold_constants(result).value_or(result);
  return passes::with_merged_views(result, passes::rewrite(result, as_lookup)).value_or(result);
}

}  // namespace wootz::precision
