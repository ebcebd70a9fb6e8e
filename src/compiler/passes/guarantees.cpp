#include "compiler/passes/guarantees.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/pairs.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

template <class Predicate>
void expect_no(const Graph& graph, std::string_view fault, const Predicate& is_faulty) {
  for (const NodeId id : graph.forwards()) {
    if (is_faulty(graph[id])) fail("{}: {}", describe_node(graph, id), fault);
  }
}

bool has_dense_panels(const Node& weights) {
  const Sizes strides = access_of(weights).strides;
  return is_dense({weights.type.shape.end() - 3, weights.type.shape.end()},
                  {strides.end() - 3, strides.end()});
}

bool has_dense_pixels(const Node& image) {
  return image.type.shape[3] == 1 || access_of(image).strides[3] == 1;
}

bool has_dense_operands(const Graph& graph, const Node& node) {
  return std::ranges::all_of(
      node.operands, [&](NodeId id) { return is_dense(graph[id].type.shape, access_of(graph[id]).strides); });
}

bool is_arranged(const Graph& graph, const Node& node) {
  const Conv& conv = *node.as<Conv>();
  const Node& weights = graph[node.operands[1]];
  if (conv.winograd != 0 || (conv.packed && conv.window.padding != Window().padding))
    return has_dense_panels(weights) && has_dense_pixels(graph[node.operands[0]]);
  if (conv.packed) return has_dense_panels(weights);
  const Sizes strides = access_of(weights).strides;
  const Shape& shape = weights.type.shape;
  const bool is_uniform =
      weights.is<Fill>() || (weights.is(ScalarOp::copy) && graph[weights.operands[0]].is<Fill>());
  return has_dense_pixels(graph[node.operands[0]]) &&
         (is_uniform || is_dense({shape[1], shape[0], shape[2]}, {strides[1], strides[0], strides[2]}));
}

}  // namespace

void expect_merged_views(const Graph& graph) {
  expect_no(graph, "it is a view of a view or of a fill", [&](const Node& node) {
    if (!node.is<View>()) return false;
    const Node& source = graph[node.operands[0]];
    return source.is<View>() || source.is<Fill>() || source.is<FillSize>();
  });
}

void expect_no_integer_conv(const Graph& graph) {
  expect_no(graph, "no kernel convolves int32",
            [](const Node& node) { return node.is<Conv>() && node.type.dtype == DType::i32; });
}

void expect_simplified(const Graph& graph) {
  expect_no(graph, "it works on no elements, or along rows of one element", [&](const Node& node) {
    if (!needs_code(node)) return false;
    const Size elements = product(iteration_shape(graph, node));
    return (elements == 0 && !has_effect(node)) ||
           (node.is<Reduce>() && elements == product(node.type.shape)) ||
           (node.is<Scan>() && node.type.shape.back() == 1);
  });
}

void expect_packed_filters(const Graph& graph) {
  expect_no(graph, "its right operand is not packed", [&](const Node& node) {
    return node.is<Conv>() && !node.as<Conv>()->packed && !has_narrow_groups(node, graph[node.operands[0]]);
  });
}

void expect_packed_weights(const Graph& graph) {
  expect_no(graph, "its right operand is not packed", [&](const Node& node) {
    return (node.is<Matmul>() && !node.as<Matmul>()->packed && node.type.dtype != DType::f32) ||
           (node.is<Conv>() && !node.as<Conv>()->packed && !is_depthwise(node, graph[node.operands[0]]));
  });
}

void expect_arranged_operands(const Graph& graph) {
  expect_no(graph, "it has padding, which its kernel does not add", [&](const Node& node) {
    const auto* conv = node.as<Conv>();
    return conv != nullptr && conv->packed && conv->winograd == 0 && conv->window.padding != Window().padding;
  });
  expect_arranged_unpadded_operands(graph);
}

void expect_arranged_unpadded_operands(const Graph& graph) {
  expect_no(graph, "an operand is not dense in the order that its kernel reads", [&](const Node& node) {
    if (is_paired(node) && !has_whole_pairs(graph[node.operands[0]], node.is<Conv>() ? 3 : 1)) return true;
    if (node.is<QuantizedProduct>())
      return !has_dense_pixels(graph[node.operands[0]]) || !has_dense_panels(graph[node.operands[1]]);
    return (node.is<Matmul>() && node.as<Matmul>()->packed && !has_dense_panels(graph[node.operands[1]])) ||
           (node.is<Conv>() && !is_arranged(graph, node)) ||
           (needs_dense_operands(node) && !has_dense_operands(graph, node));
  });
}

void expect_no_concat(const Graph& graph) {
  expect_no(graph, "it should have become updates",
            [](const Node& node) { return node.is<Concat>() || node.is<Pad>(); });
}

void expect_placed_in_memory(const Graph& graph) {
  require(!has_dead_nodes(graph), "it has nodes that nothing uses; delete them");
  const std::optional<Graph> result = place_in_memory(graph);
  if (!result) return;
  const Graph& placed = *result;
  // The pass only ever adds nodes, so the first that differs is where a copy is missing.
  for (const NodeId id : graph.forwards()) {
    const bool same =
        id < placed.size() && placed[id].op == graph[id].op && placed[id].operands == graph[id].operands;
    if (!same)
      fail("{}: an operand needs a copy, as it is not in memory or may not be overwritten",
           describe_node(graph, id));
  }
  require(placed.size() == graph.size(),
          "an output or a written value needs a copy, as it has no memory of its own");
}

}  // namespace wootz::passes
