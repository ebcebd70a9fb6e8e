#include "frontends/pt2/unused_checks.hpp"

#include <map>
#include <set>

#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::pt2 {
namespace {

using namespace ops;

bool divides_integers(const Graph& graph, const Node& node) {
  if (!checks_divisor(node)) return false;
  NodeId divisor = node.operands[1];
  while (graph[divisor].is<View>()) divisor = graph[divisor].operands[0];
  return !graph[divisor].is<Fill>() || graph[divisor].as<Fill>()->value.integer == 0;
}

// The nodes that may fail, by their source operations, where no result of the operation is used.
std::map<SourceId, std::vector<NodeId>> unused_checks(const Graph& graph) {
  std::vector<bool> is_used(graph.size());
  for (const Output& output : graph.outputs) is_used[output.value] = true;
  for (const Write& write : graph.writes) is_used[write.value] = true;
  std::map<SourceId, std::vector<NodeId>> checks;
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    if (is_used[id] || has_effect(node)) {
      for (const NodeId operand : node.operands) is_used[operand] = true;
    } else if (!indexed_axes_of(node).empty() || divides_integers(graph, node)) {
      if (const std::optional<SourceId> source = graph.provenance->main_source(node.origin))
        checks[*source].push_back(id);
    }
  }
  for (const SourceValue& value : graph.values) {
    if (is_used[value.place.node]) checks.erase(value.source);
  }
  return checks;
}

Value extreme(ScalarOp op, Value x) { return reduce(op, x, all_axes(x.rank()), false); }

void add_assertions(Builder& builder, const std::vector<NodeId>& nodes) {
  builder.set_origin(builder.node(nodes[0]).origin);
  std::optional<Value> bad_index;
  Value in_range = builder.fill_integer({DType::boolean}, 1);
  std::optional<Value> has_no_zero;
  for (const NodeId id : nodes) {
    const Value x(builder, id);
    const std::span<const IndexedAxis> axes = indexed_axes_of(x.node());
    if (axes.empty()) {
      const Value holds = extreme(ScalarOp::min, convert(x.operand(1), DType::boolean));
      has_no_zero = has_no_zero ? *has_no_zero & holds : holds;
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value indices = x.operand(x.node().operands.size() - axes.size() + i);
      const Value lowest = extreme(ScalarOp::min, indices);
      const Value highest = extreme(ScalarOp::max, indices);
      const Value is_below_end = highest < builder.fill_size({}, axes[i].extent);
      const Value outermost = select(is_below_end, lowest, highest);
      bad_index = bad_index ? select(in_range, outermost, *bad_index) : outermost;
      in_range =
          in_range & is_below_end & (builder.fill_size({}, axes[i].wraps ? -axes[i].extent : 0) <= lowest);
    }
  }
  if (bad_index) add_assertion(in_range, bad_index, "no index is out of range");
  if (has_no_zero) add_assertion(*has_no_zero, std::nullopt, "there is no integer division by zero");
}

}  // namespace

Graph keep_unused_checks(Graph graph) {
  const std::map<SourceId, std::vector<NodeId>> checks = unused_checks(graph);
  if (checks.empty()) return graph;

  Builder builder(graph);
  for (const NodeId id : graph.forwards()) {
    std::vector<Value> operands;
    for (const NodeId operand : graph[id].operands) operands.emplace_back(builder, operand);
    builder.set_origin(graph[id].origin);
    builder.add_like(graph[id], operands);
  }
  for (const Output& output : graph.outputs) builder.output(output.name, {builder, output.value});
  for (const Write& write : graph.writes) builder.write({builder, write.target}, {builder, write.value});
  for (const SourceValue& value : graph.values) builder.record(value);
  for (const auto& [source, nodes] : checks) add_assertions(builder, nodes);
  return std::move(builder).finish();
}

}  // namespace wootz::pt2
