#include <algorithm>
#include <unordered_map>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

std::vector<bool> find_live(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (const NodeId input : graph.inputs) live[input] = true;
  for (const Output& output : graph.outputs) live[output.value] = true;
  for (const Write& write : graph.writes) live[write.target] = live[write.value] = true;
  for (const NodeId id : graph.backwards()) {
    live[id] = live[id] || has_effect(graph[id]);
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }
  return live;
}

// `view`, of a tensor that lies at `place`.
ValueLocation seen_through(const Region& view, ValueLocation place) {
  if (place.status != ValueStatus::held) return place;
  const std::optional<Access> access =
      place.region ? compose(view.shape, view.access, place.region->shape, place.region->access)
                   : view.access;
  if (!access) return {.status = ValueStatus::fused};
  place.region = {view.shape, *access};
  return place;
}

// Moves each source value off the nodes that are about to go. One that was a view or a copy of something that
// stays is still there, as a region of it.
void relocate_values(Graph& graph, const std::vector<bool>& live, ValueStatus status_of_dead) {
  const auto only_moves = [&](NodeId id) {
    return !live[id] && (graph[id].is<View>() || graph[id].is(ScalarOp::copy));
  };
  std::vector<bool> asked(graph.size());
  for (const SourceValue& value : graph.values) {
    if (value.place.status == ValueStatus::held) asked[value.place.node] = true;
  }
  for (const NodeId id : graph.backwards()) {
    if (asked[id] && only_moves(id)) asked[graph[id].operands[0]] = true;
  }

  const std::vector<bool> is_fixed = find_fixed(graph);
  std::unordered_map<NodeId, ValueLocation> moved;
  const auto place_of = [&](NodeId id) { return live[id] ? ValueLocation{.node = id} : moved.at(id); };
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    if (!asked[id] || live[id]) continue;
    if (!only_moves(id)) {
      moved[id] = {.status = !is_fixed[id] || status_of_dead == ValueStatus::unused ? status_of_dead
                                                                                    : ValueStatus::folded};
    } else if (const auto* view = node.as<View>()) {
      moved[id] = seen_through({node.type.shape, view->access}, place_of(node.operands[0]));
    } else {
      moved[id] = place_of(node.operands[0]);
    }
  }
  for (SourceValue& value : graph.values) {
    ValueLocation& place = value.place;
    if (place.status != ValueStatus::held || live[place.node]) continue;
    place = place.region ? seen_through(*place.region, place_of(place.node)) : place_of(place.node);
  }
}

}  // namespace

bool has_dead_nodes(const Graph& graph) { return std::ranges::count(find_live(graph), false) > 0; }

Graph sweep(Graph graph, ValueStatus status_of_dead) {
  const std::vector<bool> live = find_live(graph);
  if (std::ranges::count(live, false) == 0) return graph;
  relocate_values(graph, live, status_of_dead);

  std::vector<NodeId> renumbered(graph.size(), no_node);
  NodeId count = 0;
  for (const NodeId id : graph.forwards()) {
    if (live[id]) renumbered[id] = count++;
  }
  const auto renumber = [&](NodeId& id) { id = id == no_node ? no_node : renumbered[id]; };

  for (const NodeId id : graph.forwards()) {
    if (!live[id]) continue;
    Node& node = graph.nodes[renumbered[id]];
    if (renumbered[id] != id) node = std::move(graph.nodes[id]);
    std::ranges::for_each(node.operands, renumber);
    renumber(node.kernel);
  }
  graph.nodes.truncate(count);
  renumber_references(graph, renumbered);
  return graph;
}

std::optional<Graph> remove_dead_code(const Graph& graph) {
  if (!has_dead_nodes(graph)) return std::nullopt;
  return sweep(graph, ValueStatus::unused);
}

}  // namespace wootz::passes
