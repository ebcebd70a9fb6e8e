// A language model's output projection is often its embedding table, transposed. A matmul reads its weights
// only in panels, so the lookup reads those too: a row of the table is one column of one panel.

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// The weights of a matmul, as a view of a constant.
struct Projection {
  const Array* data;
  Shape shape;  // [depth, columns]
  Access access;
};

// Entry points that were exported apart hold equal weights in different memory.
bool have_same_elements(const Array& a, const Array& b) {
  return a.dtype == b.dtype && a.bytes.size() == b.bytes.size() &&
         (a.bytes.data() == b.bytes.data() || a.bytes.text() == b.bytes.text());
}

std::optional<Projection> projection_of(const Graph& graph, const Node& node) {
  if (!node.is<Matmul>() || node.as<Matmul>()->packed || !is_weight(graph, node.operands[1]))
    return std::nullopt;
  const Node& weights = graph[node.operands[1]];
  const Shape& shape = weights.type.shape;
  if (shape.size() != 2 || !is_static(shape) || product(shape) == 0) return std::nullopt;
  return Projection{&graph[source_of(graph, node.operands[1])].as<Constant>()->data, shape,
                    access_of(weights)};
}

// Whether a node picks whole columns of the projection, by index.
bool looks_up(const Graph& graph, const Node& node, const Projection& projection) {
  const auto* gather = node.as<Gather>();
  if (gather == nullptr || gather->indexed.size() != 1) return false;
  const Node& table = graph[node.operands[0]];
  const Node& source = graph[source_of(graph, node.operands[0])];
  if (!source.is<Constant>() || (table.is<View>() && !is_reshape(table, source))) return false;

  std::vector<StridedAxis> axes = coalesce(node.type.shape, gather->access.strides);
  std::erase_if(axes, [](const StridedAxis& axis) { return axis.stride == 0; });
  axes.push_back({gather->indexed[0].extent, gather->indexed[0].stride});
  const auto& [data, shape, access] = projection;
  return axes == std::vector<StridedAxis>{{shape[0], access.strides[0]}, {shape[1], access.strides[1]}} &&
         gather->access.offset == access.offset && have_same_elements(source.as<Constant>()->data, *data);
}

// Those that some graph of the module also looks up.
std::vector<Projection> find_tied(const Module& module) {
  std::vector<std::pair<const Graph*, const Node*>> gathers;
  std::vector<Projection> projections;
  for (const Graph& entry : module.entries) {
    for_each_graph(entry, [&](const Graph& graph) {
      for (const Node& node : graph.nodes) {
        if (node.is<Gather>() && is_weight(graph, node.operands[0])) gathers.emplace_back(&graph, &node);
        if (std::optional<Projection> found = projection_of(graph, node))
          projections.push_back(std::move(*found));
      }
    });
  }
  std::erase_if(projections, [&](const Projection& projection) {
    return std::ranges::none_of(
        gathers, [&](const auto& gather) { return looks_up(*gather.first, *gather.second, projection); });
  });
  return projections;
}

// Column i starts at i + first * (depth - 1), where `first` is the first column of its panel. So the index
// itself stays an operand, and is checked against the table's own size and not the padded one.
Value lookup_in_panels(const Node& node, Value table, Value index, const Projection& projection) {
  const Size& depth = projection.shape[0];
  const int64_t columns = projection.shape[1].value();
  const Value panels = dense(in_panels(merged(view(table, projection.shape, projection.access))));

  Gather gather = *node.as<Gather>();
  Value column = without_broadcasts(index, index.rank());
  const auto number = [&](int64_t value) { return column.builder().fill_integer(column.type(), value); };
  if (gather.indexed[0].wraps) column = select(column < number(0), column + number(columns), column);
  column = minimum(maximum(column, number(0)), number(columns - 1));
  const Value first = merged(broadcast_to(column & number(-panel_width), index.shape()));

  gather.access.offset = 0;
  for (Size& stride : gather.access.strides)
    stride = exact_quotient(stride, projection.access.strides[0]).value_or(0) * panel_width;
  gather.indexed[0].stride = 1;
  gather.indexed.push_back({.extent = (panels.extent(0) - 1) * panel_width + 1, .stride = depth - 1});
  return table.builder().add(gather, {panels, index, first}, node.type);
}

}  // namespace

std::optional<Graph> tie_embeddings(const Graph& graph, const PassContext& context) {
  const std::vector<Projection> tied = find_tied(context.module);
  if (tied.empty()) return std::nullopt;
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    const std::optional<Projection> own = projection_of(graph, node);
    for (const Projection& projection : tied) {
      if (looks_up(graph, node, projection)) {
        return lookup_in_panels(node, rewriter[source_of(graph, node.operands[0])],
                                rewriter[node.operands[1]], projection);
      }
      // Once they are packed, no later pass scales these weights or merges them with others.
      if (own && own->shape == projection.shape && own->access == projection.access &&
          have_same_elements(*own->data, *projection.data)) {
        const Value panels = dense(in_panels(rewriter[node.operands[1]]));
        return rewriter.builder().add(Matmul{.packed = true}, {rewriter[node.operands[0]], panels},
                                      node.type);
      }
    }
    return std::nullopt;
  });
  return with_merged_views(graph, std::move(rewriter).finish());
}

}  // namespace wootz::passes
