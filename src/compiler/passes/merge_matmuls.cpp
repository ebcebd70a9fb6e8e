#include <algorithm>
#include <map>

#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/precision_request.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/tied_weights.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

struct Layer {
  NodeId matmul = no_node;
  NodeId bias = no_node;
  NodeId result = no_node;  // The matmul, or the sum with its bias.
};

// What layers must share in order to merge.
struct Family {
  NodeId input;
  DType weights;
  bool is_kept_wide;
  auto operator<=>(const Family&) const = default;
};

// Layers with constant weights, whose input has another use.
std::map<Family, std::vector<Layer>> find_siblings(const Graph& graph, const PassContext& context) {
  const TiedWeights tied(context.module);
  const std::vector<uint32_t> uses = count_uses(graph);
  std::vector<Layer> layers(graph.size());
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];

    if (node.is<Matmul>() && !node.as<Matmul>()->packed && node.type.shape.size() == 2 &&
        node.type.dtype == DType::f32 && is_static(graph[node.operands[1]].type.shape) &&
        is_weight(graph, node.operands[1]) && uses[node.operands[0]] > 1) {
      if (uses[node.operands[1]] == 1 && tied.find(graph, node) == nullptr) {
        layers[id] = {.matmul = id, .result = id};
      } else {
        graph.provenance->remark(
            node.origin, "it merges with no other matmul, since its shared weight would be stored twice");
      }
    }
    if (!node.is(ScalarOp::add)) continue;
    for (const size_t i : {0, 1}) {
      const NodeId rows = node.operands[i];
      const NodeId sums = source_of(graph, rows);
      const NodeId bias = node.operands[1 - i];
      if (layers[sums].matmul == no_node || uses[sums] != 1 || !is_per_column(graph, bias)) continue;
      // As in x @ w + b, the rows may have been given their own axes again.
      if (rows != sums && (uses[rows] != 1 || !is_reshape(graph[rows], graph[sums]) ||
                           node.type.shape.back() != graph[sums].type.shape[1]))
        continue;
      layers[sums] = {sums, bias, id};
    }
  }
  std::map<Family, std::vector<Layer>> siblings;
  for (const Layer& layer : layers) {
    if (layer.matmul == no_node) continue;
    const OperandIds& operands = graph[layer.matmul].operands;
    const bool is_kept_wide =
        context.precision != nullptr && context.precision->keeps_wide(graph, layer.matmul);
    siblings[{operands[0], graph[operands[1]].type.dtype, is_kept_wide}].push_back(layer);
  }
  return siblings;
}

// Builds a weight or a fill ahead of its place in the old graph.
Value hoisted(Builder& builder, const Graph& graph, NodeId id) {
  const Node& source = graph[source_of(graph, id)];
  builder.set_origin(source.origin);
  const Value value = builder.add(source.op, {}, source.type);
  return graph[id].is<View>() ? builder.add(graph[id].op, {value}, graph[id].type) : value;
}

Value merged_layers(const Graph& graph, Value x, const std::vector<Layer>& layers) {
  Builder& builder = x.builder();
  std::vector<Value> weights;
  std::vector<Value> biases;
  Origin origin = Origin::none;
  for (const Layer& layer : layers) {
    weights.push_back(hoisted(builder, graph, graph[layer.matmul].operands[1]));
    biases.push_back(layer.bias == no_node ? builder.fill({DType::f32, {weights.back().extent(1)}}, -0.0)
                                           : first_row(hoisted(builder, graph, layer.bias)));
    origin = builder.provenance().merge(origin, graph[layer.matmul].origin);
    origin = builder.provenance().merge(origin, graph[layer.result].origin);
  }
  builder.set_origin(origin);
  const Value matrix = concat(weights, 1);
  const Value sums = builder.add(Matmul{}, {x, matrix}, {DType::f32, {x.extent(0), matrix.extent(1)}});
  const bool biased = std::ranges::any_of(layers, [](const Layer& layer) { return layer.bias != no_node; });
  return biased ? sums + concat(biases, 0) : sums;
}

}  // namespace

std::optional<Graph> merge_matmuls(const Graph& graph, const PassContext& context) {
  struct Part {
    std::optional<Family> family;
    Size first_column;
  };
  const std::map<Family, std::vector<Layer>> siblings = find_siblings(graph, context);
  std::vector<Part> parts(graph.size());
  for (const auto& [family, layers] : siblings) {
    if (layers.size() < 2) continue;
    Size column;
    for (const Layer& layer : layers) {
      parts[layer.result] = {family, column};
      column = column + graph[layer.result].type.shape.back();
    }
  }

  Rewriter rewriter(graph);
  std::map<Family, Value> wholes;
  rewriter.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
    const auto& [family, first_column] = parts[id];
    if (!family) return std::nullopt;
    if (!wholes.contains(*family))
      wholes.emplace(*family, merged_layers(graph, rewriter[family->input], siblings.at(*family)));
    rewriter.builder().set_origin(node.origin);
    return reshape(slice(wholes.at(*family), 1, first_column, node.type.shape.back()), node.type.shape);
  });
  return with_merged_views(graph, std::move(rewriter).finish());
}

}  // namespace wootz::passes
