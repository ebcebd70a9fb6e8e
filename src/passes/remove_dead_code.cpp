#include "passes/passes.hpp"

namespace wootz::passes {

using namespace ir;

Graph remove_dead_code(const Graph& graph) {
  std::vector<bool> live(graph.size());
  for (const NodeId input : graph.inputs) live[input] = true;
  for (const Output& output : graph.outputs) live[output.value] = true;
  for (const Write& write : graph.writes) live[write.target] = live[write.value] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId operand : graph[id].operands) live[operand] = true;
  }

  Graph result{graph.name,   {},           graph.inputs,         graph.outputs,
               graph.writes, graph.guards, graph.call_structure, graph.provenance};
  std::vector<NodeId> renumbered(graph.size(), no_node);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    renumbered[id] = result.size();
    result.nodes.push_back(graph[id]);
  }
  for (Node& node : result.nodes) {
    for (NodeId& operand : node.operands) operand = renumbered[operand];
    if (node.kernel != no_node) node.kernel = renumbered[node.kernel];
  }
  for (NodeId& input : result.inputs) input = renumbered[input];
  for (Output& output : result.outputs) output.value = renumbered[output.value];
  for (Write& write : result.writes) write = {renumbered[write.target], renumbered[write.value]};
  return result;
}

}  // namespace wootz::passes
