#include "compiler/passes/tied_weights.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// Entry points that were exported apart hold equal weights in different memory.
bool is_same_matrix(const Projection& a, const Projection& b) {
  const Bytes& left = a.data->bytes;
  const Bytes& right = b.data->bytes;
  return a.shape == b.shape && a.access == b.access && a.data->dtype == b.data->dtype &&
         left.size() == right.size() && (left.data() == right.data() || left.text() == right.text());
}

std::optional<Projection> projection_of(const Graph& graph, const Node& node) {
  if (!node.is<Matmul>() || node.as<Matmul>()->packed || !is_weight(graph, node.operands[1]))
    return std::nullopt;
  const Node& weights = graph[node.operands[1]];
  const Shape& shape = weights.type.shape;
  if (shape.size() != 2 || !is_static(shape) || product(shape) == 0) return std::nullopt;
  return Projection{&graph[source_of(graph, node.operands[1])].as<Constant>()->data, shape,
                    access_of(weights), takes_pairs(graph[node.operands[0]].type, weights.type.dtype)};
}

// The axes along which a Gather moves without its indices.
std::vector<StridedAxis> unindexed_axes(const Node& gather) {
  std::vector<StridedAxis> axes = coalesce(gather.type.shape, gather.as<Gather>()->access.strides);
  std::erase_if(axes, [](const StridedAxis& axis) { return axis.stride == 0; });
  return axes;
}

std::vector<Projection> find_all(const Module& module, decltype(projection_of) of_node) {
  std::vector<Projection> all;
  for (const Graph& entry : module.entries) {
    for_each_graph(entry, [&](const Graph& graph) {
      for (const Node& node : graph.nodes) {
        if (std::optional<Projection> found = of_node(graph, node)) all.push_back(std::move(*found));
      }
    });
  }
  return all;
}

std::vector<Projection> find_tied(const Module& module) {
  const std::vector<Projection> tables = find_all(module, looked_up_columns);
  if (tables.empty()) return {};
  std::vector<Projection> projections = find_all(module, projection_of);
  std::erase_if(projections, [&](const Projection& projection) {
    return std::ranges::none_of(tables,
                                [&](const Projection& table) { return is_same_matrix(table, projection); });
  });
  return projections;
}

}  // namespace

std::optional<Projection> looked_up_columns(const Graph& graph, const Node& node) {
  const auto* gather = node.as<Gather>();
  if (gather == nullptr || gather->indexed.size() != 1) return std::nullopt;
  const Node& table = graph[node.operands[0]];
  const Node& source = graph[source_of(graph, node.operands[0])];
  if (!source.is<Constant>() || (table.is<View>() && !is_reshape(table, source))) return std::nullopt;
  const std::vector<StridedAxis> axes = unindexed_axes(node);
  if (axes.size() != 1) return std::nullopt;
  const IndexedAxis& columns = gather->indexed[0];
  return Projection{&source.as<Constant>()->data,
                    {axes[0].extent, columns.extent},
                    {{axes[0].stride, columns.stride}, gather->access.offset}};
}

const Projection* TiedWeights::find(const Graph& graph, const Node& node) const {
  if (!projections_) projections_ = find_tied(module_);
  if (projections_->empty()) return nullptr;
  const std::optional<Projection> own =
      node.is<Gather>() ? looked_up_columns(graph, node) : projection_of(graph, node);
  const auto found = std::ranges::find_if(
      *projections_, [&](const Projection& projection) { return own && is_same_matrix(*own, projection); });
  return found == projections_->end() ? nullptr : &*found;
}

// A column starts at index * column_stride, plus a multiple of the first column of its panel. So the index
// itself stays an operand, and is checked against the table's own size and not the padded one.
Value lookup_in_panels(const Node& node, Value panels, Value index, int64_t column_stride,
                       const std::function<int64_t(int64_t depth)>& position) {
  Builder& builder = panels.builder();
  Gather gather = *node.as<Gather>();
  const int64_t columns = gather.indexed[0].extent.value();
  Value column = without_broadcasts(index, index.rank());
  const auto number = [&](int64_t value) { return builder.fill_integer(column.type(), value); };
  if (gather.indexed[0].wraps) column = select(column < number(0), column + number(columns), column);
  column = minimum(maximum(column, number(0)), number(columns - 1));
  std::vector<Value> operands = {panels, index,
                                 merged(broadcast_to(column & number(-panel_width), index.shape()))};
  gather.indexed[0].stride = column_stride;
  gather.indexed.push_back(
      {.extent = (panels.extent(-3) - 1) * panel_width + 1,
       .stride = floor_divide(panels.extent(-2) * panels.extent(-1), panel_width) - column_stride});

  const StridedAxis depth = unindexed_axes(node)[0];
  const Array positions = Array::allocate(DType::i64, {depth.extent.value()});
  const std::span<int64_t> at = positions.mutable_elements<int64_t>();
  for (int64_t k = 0; k < std::ssize(at); ++k) at[k] = position(k);
  Sizes steps;
  for (const Size& stride : gather.access.strides)
    steps.push_back(exact_quotient(stride, depth.stride).value_or(0));

  const int64_t step = at[1] - at[0];
  if (std::ranges::adjacent_find(at, [&](int64_t a, int64_t b) { return b - a != step; }) == at.end()) {
    for (Size& stride : steps) stride = stride * step;
    gather.access = {steps, at[0]};
  } else {
    gather.access = {Shape(steps.size()), 0};
    gather.indexed.push_back({.extent = at.back() + 1, .stride = 1});
    operands.push_back(merged(view(builder.constant("", positions), index.shape(), {steps, 0})));
  }
  return builder.add(gather, operands, {panels.dtype(), node.type.shape});
}

}  // namespace wootz::passes
