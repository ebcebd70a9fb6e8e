// Fusion joins only nodes that agree element by element. So a reduction or a scan that reads its terms
// through a permutation or a slice, as in (x * y).sum(0), would have them stored first. Where nothing else
// needs the terms, this computes them in the order in which they are read.

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// The nodes that serve only to compute some terms, in graph order. The terms themselves are the last.
using Recipe = std::vector<NodeId>;

bool reads_in_order(const Graph& graph, NodeId operand) {
  return !graph[operand].is<View>() || is_reshape(graph[operand], graph[source_of(graph, operand)]);
}

bool reads_rows_out_of_order(const Graph& graph, const Node& node) {
  if ((!node.is<Reduce>() && !node.is<Scan>()) || reads_in_order(graph, node.operands[0])) return false;
  return !repeats_elements(graph[node.operands[0]]);
}

// Whether some views of a tensor read each of its elements once. False if that cannot be proved. Several must
// lie one after another, as the chunks of a split reduction and their rest do.
bool read_each_once(const Graph& graph, const std::vector<NodeId>& views, const Node& source) {
  Size elements = 0;
  Size start = product(source.type.shape);  // Of the view after this one.
  for (const NodeId id : views) {
    const Shape& shape = graph[id].type.shape;
    Access access = access_of(graph[id]);
    Size last = access.offset;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Size& stride = access.strides[axis];
      const bool is_flipped = stride.range().max < 0;
      Size& end = is_flipped ? access.offset : last;
      end = end + stride * (shape[axis] - 1);
      if (is_flipped) stride = -stride;
    }
    if (!is_one_to_one(coalesce(shape, access.strides))) return false;
    if (views.size() > 1 && !always(less(last, start))) return false;
    start = access.offset;
    elements = elements + product(shape);
  }
  return elements == product(source.type.shape);
}

// By the node of the terms.
std::unordered_map<NodeId, Recipe> find_recipes(const Graph& graph) {
  // The terms that a node serves. It is `unread` until a reader is met, and no_node if it serves more.
  const auto unread = static_cast<NodeId>(graph.size());
  std::vector<NodeId> served(graph.size(), unread);
  std::unordered_map<NodeId, std::vector<NodeId>> views;  // Through which terms are read, last first.
  std::unordered_map<NodeId, Size> elements_read;
  const auto serve = [&](NodeId id, NodeId terms) {
    served[id] = served[id] == unread || served[id] == terms ? terms : no_node;
  };
  for (const Output& output : graph.outputs) serve(source_of(graph, output.value), no_node);
  for (const Write& write : graph.writes) serve(source_of(graph, write.value), no_node);

  std::unordered_map<NodeId, Recipe> recipes;
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    if (!needs_code(node)) continue;
    NodeId terms = served[id] == unread ? no_node : served[id];
    if (terms == id && elements_read[id] != product(node.type.shape)) terms = no_node;
    // An index or a divisor is checked only where it is computed, so no element of it may be left out.
    if (terms != no_node && (node.is<Gather>() || checks_divisor(node)) &&
        !read_each_once(graph, views[terms], graph[terms]))
      terms = no_node;
    if (terms != no_node && !node.is<Pointwise>() && !node.is<Gather>()) {
      // The terms are this node's epilogue, and one of the two is stored either way.
      if (traits_of(node.op).category == Category::step_with_epilogue) recipes.erase(terms);
      terms = no_node;
    }
    if (terms == id || recipes.contains(terms)) recipes[terms].push_back(id);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId source = source_of(graph, node.operands[i]);
      if (reads_rows_out_of_order(graph, node)) {
        elements_read[source] = elements_read[source] + product(graph[node.operands[i]].type.shape);
        views[source].push_back(node.operands[i]);
        serve(source, source);
      } else {
        serve(source,
              takes_elementwise(node, i) && reads_in_order(graph, node.operands[i]) ? terms : no_node);
      }
    }
  }
  for (auto& [terms, recipe] : recipes) std::ranges::reverse(recipe);
  return recipes;
}

// The elements of the terms that `view` reads, if strides can say where their operands are.
std::optional<Value> follow_recipe(Rewriter& rewriter, const Graph& graph, const Recipe& recipe,
                                   const Node& view) {
  const Shape& shape = view.type.shape;
  const auto through_view = [&](const Shape& inner_shape, const Access& inner) {
    return compose(shape, access_of(view), inner_shape, inner);
  };
  std::unordered_map<NodeId, Value> made;
  for (const NodeId id : recipe) {
    const Node& node = graph[id];
    rewriter.builder().set_origin(node.origin);
    Op op = node.op;
    if (auto* gather = std::get_if<Gather>(&op)) {
      const std::optional<Access> access = through_view(node.type.shape, gather->access);
      if (!access) return std::nullopt;
      gather->access = *access;
    }
    std::vector<Value> operands = rewriter.operands_of(node);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!takes_elementwise(node, i)) continue;
      const Node& operand = graph[node.operands[i]];
      const NodeId source = source_of(graph, node.operands[i]);
      if (const auto found = made.find(source); found != made.end()) {
        operands[i] = found->second;
      } else if (const std::optional<Access> access = through_view(operand.type.shape, access_of(operand))) {
        operands[i] = merged(ops::view(rewriter[source], shape, *access));
      } else {
        return std::nullopt;
      }
    }
    made.emplace(id, rewriter.builder().add(op, operands, {node.type.dtype, shape}));
  }
  return made.at(recipe.back());
}

}  // namespace

std::optional<Graph> reorder_terms(const Graph& graph) {
  const std::unordered_map<NodeId, Recipe> recipes = find_recipes(graph);
  if (recipes.empty()) return std::nullopt;
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId /*id*/, const Node& node) -> std::optional<Value> {
    if (!reads_rows_out_of_order(graph, node)) return std::nullopt;
    const auto recipe = recipes.find(source_of(graph, node.operands[0]));
    if (recipe == recipes.end()) return std::nullopt;
    const std::optional<Value> terms =
        follow_recipe(rewriter, graph, recipe->second, graph[node.operands[0]]);
    rewriter.builder().set_origin(node.origin);
    return terms ? std::optional(rewriter.builder().add(node.op, {*terms}, node.type)) : std::nullopt;
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes
