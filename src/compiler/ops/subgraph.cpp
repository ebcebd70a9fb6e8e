#include "compiler/ops/subgraph.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/input_symbols.hpp"

namespace wootz::ops {

SubgraphBuilder::SubgraphBuilder(Builder& outer) : builder_(outer.shared_provenance()) {
  builder_.share_size_names(outer);
  builder_.set_origin(outer.origin());
  builder_.input("sizes", {DType::u8, outer.symbols()});
}

Value SubgraphBuilder::parameter(Type type) {
  invariant(captured_.empty(), "a subgraph's parameters come before what it captures");
  return builder_.input("parameter", std::move(type));
}

Value SubgraphBuilder::capture(Value x) {
  if (!inside_.contains(x.id())) {
    captured_.push_back(x);
    inside_.emplace(x.id(), builder_.input("captured", x.type()));
  }
  return inside_.at(x.id());
}

Value SubgraphBuilder::repeat(Value x) {
  const Builder& outer = x.builder();
  std::set<NodeId, std::greater<>> needed = {x.id()};
  for (const NodeId id : needed) {
    if (!inside_.contains(id)) needed.insert(outer.node(id).operands.begin(), outer.node(id).operands.end());
  }
  const Origin origin = builder_.origin();
  for (auto id = needed.rbegin(); id != needed.rend(); ++id) {
    if (inside_.contains(*id)) continue;
    const Node& node = outer.node(*id);
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(inside_.at(operand));
    builder_.set_origin(node.origin);
    inside_.emplace(*id, builder_.add_like(node, operands));
  }
  builder_.set_origin(origin);
  return inside_.at(x.id());
}

std::optional<Value> SubgraphBuilder::source_of(Value input) const {
  const auto found = std::ranges::find(captured_, input, [&](Value x) { return inside_.at(x.id()); });
  return found == captured_.end() ? std::nullopt : std::optional(*found);
}

Subgraph SubgraphBuilder::finish(const Values& results) && {
  for (const Value result : results) builder_.output("result", result);
  return {std::move(builder_).finish(), std::move(captured_)};
}

Values inline_subgraph(Builder& builder, const Subgraph& subgraph, const Values& parameters,
                       const Values& captured) {
  const Graph& graph = subgraph.graph;
  const Values inputs = joined(joined({builder.fill_size({}, 0)}, parameters), captured);
  invariant(inputs.size() == graph.inputs.size(), "a subgraph is given all of its inputs");
  const Origin origin = builder.origin();
  auto next_input = inputs.begin();
  Values values;
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    Values operands;
    for (const NodeId operand : node.operands) operands.push_back(values[operand]);
    builder.set_origin(node.origin);
    values.push_back(node.is<Input>() ? *next_input++ : builder.add_like(node, operands));
  }
  for (const Guard& guard : graph.guards) {
    builder.set_origin(guard.origin);
    builder.guard(guard.condition, guard.text);
  }
  builder.set_origin(origin);
  for (SourceValue value : graph.values) {
    value.place.node = values[value.place.node].id();
    builder.record(std::move(value));
  }
  Values results;
  for (const Output& output : graph.outputs) results.push_back(values[output.value]);
  return results;
}

bool has_symbols_of(const Builder& builder, const Size& size) {
  if (size.is_static()) return true;
  std::vector<Binding> bindings;
  for (const Size& symbol : builder.symbols()) bindings.push_back({linear_form(symbol)->symbol});
  return is_bound(size, bindings);
}

}  // namespace wootz::ops
