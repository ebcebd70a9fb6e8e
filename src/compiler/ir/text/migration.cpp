#include "compiler/ir/text/migration.hpp"

#include <algorithm>

// In version 1, an assertion was the update of a state with one element, named ".assert#N: message", at an
// index that was 0 if it held and 1 if not. What it stored was its subject, or else its condition.

namespace wootz::ir::text {
namespace {

// No buffer's name starts with a dot.
bool is_assertion_state(const Node& node) {
  return node.is<State>() && node.as<State>()->name.starts_with(".assert#") && node.type.shape == Shape{1};
}

Assert assertion_named(const std::string& name) {
  constexpr std::string_view separator = ": ";
  const size_t end = name.find(separator);
  return {end == std::string::npos ? "" : name.substr(end + separator.size())};
}

// The state has become a fill of 0. The new nodes read all that the update read, so that none is left dead.
void append_assertion(BlockVector<Node>& nodes, const Node& update, Assert assertion) {
  const auto append = [&](Op op, OperandIds operands) {
    nodes.push_back({std::move(op), std::move(operands), {DType::boolean}, update.origin, update.kernel});
    return static_cast<NodeId>(nodes.size() - 1);
  };
  const NodeId stored = update.operands[1];
  const NodeId holds = append(Pointwise{ScalarOp::eq}, {update.operands[2], update.operands[0]});
  if (update.type.dtype == DType::boolean) {
    append(std::move(assertion), {append(Pointwise{ScalarOp::bit_and}, {holds, stored})});
  } else {
    append(std::move(assertion), {holds, stored});
  }
}

}  // namespace

void migrate_assertions(Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_assertion_state)) return;
  std::erase_if(graph.writes, [&](const Write& write) { return is_assertion_state(graph[write.target]); });

  BlockVector<Node> nodes;
  std::vector<NodeId> renumbered;
  const auto renumber = [&](NodeId& id) { id = id == no_node ? no_node : renumbered[id]; };
  for (const NodeId id : graph.forwards()) {
    const Node& old = graph[id];
    Node node = is_assertion_state(old) ? Node{Fill{}, {}, {DType::i64}, old.origin} : old;
    std::ranges::for_each(node.operands, renumber);
    if (old.is<Update>() && old.operands.size() == 3 && is_assertion_state(graph[old.operands[0]])) {
      append_assertion(nodes, node, assertion_named(graph[old.operands[0]].as<State>()->name));
    } else {
      nodes.push_back(std::move(node));
    }
    renumbered.push_back(nodes.size() - 1);
  }
  graph.nodes = std::move(nodes);
  for (Node& node : graph.nodes) renumber(node.kernel);
  renumber_references(graph, renumbered);
}

}  // namespace wootz::ir::text
