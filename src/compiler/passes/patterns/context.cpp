#include "compiler/passes/patterns/context.hpp"

#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::patterns {

using namespace ops;

Context::Context(const Graph& graph, Rewriter& rewriter)
    : graph_(graph),
      rewriter_(rewriter),
      bounds_(graph),
      is_fixed_(find_fixed(graph)),
      uses_(count_uses(graph)),
      products_(graph.size(), no_node) {
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    if (node.is<Matmul>()) products_[id] = id;
    for (const NodeId operand : node.operands) {
      if (products_[id] != no_node || products_[operand] == no_node) continue;
      if (node.is<Pointwise>() || is_reshape(node, graph[operand])) products_[id] = products_[operand];
    }
  }
}

std::optional<std::vector<NodeId>> Context::private_stretch(NodeId first, NodeId last) {
  constexpr size_t longest = 256;  // So that the pass takes linear time.
  if (readers_.empty()) {
    readers_.resize(graph_.size());
    for (const NodeId id : graph_.forwards()) {
      for (const NodeId operand : graph_[id].operands) readers_[operand].push_back(id);
    }
  }
  // No node is dead, so each that is neither a result nor an effect leads on to another.
  std::vector<NodeId> stretch = {first};
  for (size_t next = 0; next < stretch.size(); ++next) {
    const NodeId id = stretch[next];
    if (id > last || readers_[id].size() != uses_[id] || has_effect(graph_[id])) return std::nullopt;
    for (const NodeId reader : readers_[id]) {
      if (reader != last && std::ranges::count(stretch, reader) == 0) stretch.push_back(reader);
      if (stretch.size() > longest) return std::nullopt;
    }
  }
  return stretch;
}

Value Context::value_of(const Term& term) {
  return merged(view(value_of(term.id()), term.shape(), term.access()));
}

Value Context::distinct_values_of(const Term& term) {
  if (term.node().is<Fill>())
    return builder().add(term.node().op, {}, {term.node().type.dtype, Shape(term.shape().size(), 1)});
  Shape shape = term.shape();
  for (const int axis : term.broadcast_axes()) shape[axis] = 1;
  return merged(view(value_of(term.id()), shape, term.access()));
}

void Context::absorb(NodeId id) {
  builder().set_origin(graph_.provenance->merge(builder().origin(), graph_[id].origin));
}

}  // namespace wootz::passes::patterns
