#include "compiler/ir/graph.hpp"

#include <algorithm>

namespace wootz::ir {
namespace {

thread_local uint64_t walks = 0;

}  // namespace

Walk::Walk(NodeId first, NodeId end, int step) : first_{first, static_cast<NodeId>(step)}, end_(end) {
  ++walks;
}

uint64_t Walk::count() { return walks; }

bool same_computation(const Graph& a, const Graph& b) {
  const auto same_loop = [](const Loop* x, const Loop* y) {
    return x != nullptr && y != nullptr && x->carried == y->carried && same_computation(*x->body, *y->body);
  };
  const auto same_node = [&](const Node& x, const Node& y) {
    return x.operands == y.operands && x.kernel == y.kernel &&
           (x.op == y.op || same_loop(x.as<Loop>(), y.as<Loop>())) && x.type == y.type;
  };
  if (a.size() != b.size()) return false;
  for (const NodeId id : a.forwards()) {
    if (!same_node(a[id], b[id])) return false;
  }
  return std::ranges::equal(a.outputs, b.outputs, {}, &Output::value, &Output::value) &&
         std::ranges::equal(a.writes, b.writes, {}, &Write::value, &Write::value);
}

std::string describe_node(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return fmt::format("%{} = {} : {}{}", id, name_of(node.op), node.type,
                     node.origin == Origin::none ? "" : ", from " + graph.provenance->describe(node.origin));
}

Type type_of(const Array& array) { return {array.dtype, Shape(array.shape.begin(), array.shape.end())}; }

std::string to_string(const Type& type) { return fmt::format("{}{}", type.dtype, type.shape); }

void renumber_references(Graph& graph, const std::vector<NodeId>& renumbered) {
  for (NodeId& input : graph.inputs) input = renumbered[input];
  for (Output& output : graph.outputs) output.value = renumbered[output.value];
  for (Write& write : graph.writes) write = {renumbered[write.target], renumbered[write.value]};
  for (SourceValue& value : graph.values) {
    if (value.place.node != no_node) value.place.node = renumbered[value.place.node];
  }
}

std::vector<uint32_t> count_uses(const Graph& graph) {
  std::vector<uint32_t> uses(graph.size());
  for (const NodeId id : graph.forwards()) {
    for (const NodeId operand : graph[id].operands) ++uses[operand];
  }
  for (const Output& output : graph.outputs) ++uses[output.value];
  for (const Write& write : graph.writes) ++uses[write.value];
  return uses;
}

}  // namespace wootz::ir
