#include "inspect/check/slice.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/ir/interpreter.hpp"
#include "inspect/sample_inputs.hpp"

namespace wootz::inspect {

using namespace ir;

namespace {

enum class Part : uint8_t { outside, inside, input };

std::vector<Part> choose_parts(const Graph& graph, NodeId last, uint32_t depth) {
  std::vector<bool> varies(graph.size());
  for (const NodeId id : graph.forwards()) {
    varies[id] = graph[id].is<Input>() || graph[id].is<State>() ||
                 std::ranges::any_of(graph[id].operands, [&](NodeId operand) { return varies[operand]; });
  }
  constexpr uint32_t unreached = UINT32_MAX;
  std::vector<uint32_t> distance(graph.size(), unreached);
  distance[last] = 0;
  std::vector<Part> parts(graph.size());
  for (const NodeId id : graph.backwards()) {
    if (distance[id] == unreached) continue;
    const Node& node = graph[id];
    const bool is_cut = distance[id] >= depth && varies[id] && !node.operands.empty();
    parts[id] = is_cut || node.is<Input>() ? Part::input : Part::inside;
    if (is_cut) continue;
    for (const NodeId operand : node.operands) {
      distance[operand] = std::min(distance[operand], distance[id] + (graph[operand].origin != node.origin));
    }
  }
  return parts;
}

void add_input(Slice& slice, std::string name, Type type, Array value) {
  slice.graph.inputs.push_back(slice.graph.size());
  slice.graph.nodes.push_back({.op = Input{std::move(name)}, .type = std::move(type)});
  slice.inputs.push_back(std::move(value));
}

// A call learns each symbol from an input's axis, and that input may be gone.
void add_missing_symbols(Slice& slice, const Graph& whole, const std::vector<Binding>& bindings) {
  const std::vector<InputSymbol> given = input_symbols(slice.graph);
  for (const InputSymbol& symbol : input_symbols(whole)) {
    const std::string& name = symbol.form.symbol;
    if (std::ranges::any_of(given, [&](const InputSymbol& other) { return other.form.symbol == name; }))
      continue;
    const Size size = Size::symbol(name, symbol.form.range);
    add_input(slice, "size_" + name, {DType::boolean, {size}},
              sample_array(DType::boolean, {evaluate(size, bindings)}, 0, 0));
  }
}

}  // namespace

Slice slice_before(const Graph& graph, const std::vector<Array>& inputs, NodeId last, uint32_t depth) {
  const std::vector<Part> parts = choose_parts(graph, last, depth);
  Slice slice{{.name = graph.name, .guards = graph.guards, .provenance = graph.provenance}};
  Interpreter interpreter(graph, inputs);
  std::vector<NodeId> renumbered(graph.size(), no_node);
  for (const NodeId id : graph.forwards()) {
    if (parts[id] == Part::outside) continue;
    renumbered[id] = slice.graph.size();
    if (parts[id] == Part::inside) {
      Node& node = slice.graph.nodes.push_back(graph[id]);
      for (NodeId& operand : node.operands) operand = renumbered[operand];
      node.kernel = no_node;
      continue;
    }
    while (!interpreter.done() && interpreter.next() <= id) interpreter.step();
    const auto* input = graph[id].as<Input>();
    add_input(slice, input != nullptr ? input->name : fmt::format("node_{}", id), graph[id].type,
              interpreter.value(id));
    slice.is_cut = slice.is_cut || input == nullptr;
  }
  add_missing_symbols(slice, graph, interpreter.bindings());

  slice.graph.outputs.push_back({"output", renumbered[last]});
  for (SourceValue value : graph.values) {
    if (value.place.status != ValueStatus::held || parts[value.place.node] != Part::inside) continue;
    value.place.node = renumbered[value.place.node];
    slice.graph.values.push_back(std::move(value));
  }
  return slice;
}

}  // namespace wootz::inspect
