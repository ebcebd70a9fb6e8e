#include "compiler/passes/constant_values.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/attributes.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/passes/in_parallel.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// Nodes in the graph's order, which share nothing with other groups but constants.
using Group = std::vector<NodeId>;

bool is_large_result(const Node& node, Need need) {
  constexpr int64_t large = 1 << 16;  // Elements that repay starting a thread.
  return need == Need::result && product(node.type.shape).value() >= large;
}

// Of the nodes that must be computed.
std::vector<Group> connected_groups(const Graph& graph, const std::vector<Need>& needs) {
  std::vector<NodeId> nodes;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (needs[id] != Need::none && !graph[id].is<Constant>()) nodes.push_back(id);
  }
  std::vector<NodeId> parents(graph.size());
  std::iota(parents.begin(), parents.end(), NodeId{0});
  const auto root = [&](NodeId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const NodeId id : nodes) {
    for (const NodeId operand : graph[id].operands) {
      if (!graph[operand].is<Constant>()) parents[root(operand)] = root(id);
    }
  }
  std::vector<Group> groups;
  std::vector<size_t> place_of_root(graph.size(), SIZE_MAX);
  for (const NodeId id : nodes) {
    size_t& place = place_of_root[root(id)];
    if (place == SIZE_MAX) {
      place = groups.size();
      groups.emplace_back();
    }
    groups[place].push_back(id);
  }
  return groups;
}

class Evaluation {
 public:
  Evaluation(const Graph& graph, const std::vector<Need>& needs)
      : graph_(graph),
        needs_(needs),
        groups_(connected_groups(graph, needs)),
        values_(graph.size()),
        readers_left_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (needs[id] == Need::none) continue;
      if (const auto* constant = graph[id].as<Constant>()) {
        values_[id] = constant->data;
        continue;
      }
      for (const NodeId operand : graph[id].operands) ++readers_left_[operand];
      has_large_result_ |= is_large_result(graph[id], needs[id]);
    }
  }

  std::vector<Array> finish() && {
    in_parallel(groups_.size(), [this](size_t group) { compute(groups_[group]); }, has_large_result_);
    return std::move(values_);
  }

 private:
  void compute(const Group& group) {
    for (const NodeId id : group) {
      try {
        compute(id);
      } catch (const Error& error) {
        fail("{}: {}", describe_node(graph_, id), error.what());
      }
    }
  }

  void compute(NodeId id) {
    std::vector<Array> operands;
    for (const NodeId operand : graph_[id].operands) {
      operands.push_back(values_[operand]);
      if (needs_[operand] == Need::result || graph_[operand].is<Constant>()) continue;
      if (--readers_left_[operand] == 0) values_[operand] = {};
    }
    values_[id] = evaluate(graph_[id], operands);
  }

  const Graph& graph_;
  const std::vector<Need>& needs_;
  bool has_large_result_ = false;
  // A thread changes only its own group's entries.
  std::vector<Group> groups_;
  std::vector<Array> values_;
  std::vector<uint32_t> readers_left_;
};

}  // namespace

std::vector<Array> constant_values(const Graph& graph, const std::vector<Need>& needs) {
  return Evaluation(graph, needs).finish();
}

Array constant_value(const Graph& graph, NodeId id) {
  if (const auto* constant = graph[id].as<Constant>()) return constant->data;
  return last_value(recipe_of(graph, id));  // So that the time does not grow with the rest of the graph.
}

std::vector<NodeId> large_lone_results(const Graph& graph, const std::vector<Need>& needs) {
  std::vector<NodeId> results;
  for (const Group& group : connected_groups(graph, needs)) {
    const NodeId last = group.back();
    if (is_large_result(graph[last], needs[last]) &&
        std::ranges::count(group, Need::result, [&](NodeId id) { return needs[id]; }) == 1)
      results.push_back(last);
  }
  return results;
}

Graph recipe_of(const Graph& graph, NodeId id) {
  std::map<NodeId, NodeId> renumbered = {{id, 0}};
  for (auto reader = renumbered.rbegin(); reader != renumbered.rend(); ++reader) {
    for (const NodeId operand : graph[reader->first].operands) renumbered.emplace(operand, 0);
  }
  Graph part = {.provenance = graph.provenance};
  for (auto& [old, place] : renumbered) {
    place = part.size();
    for (NodeId& operand : part.nodes.push_back(graph[old]).operands) operand = renumbered[operand];
  }
  part.nodes.shrink_to_fit();  // One is kept for each pending weight.
  return part;
}

Array last_value(const Graph& recipe) {
  std::vector<Need> needs(recipe.size(), Need::operand);
  needs.back() = Need::result;
  return constant_values(recipe, needs).back();
}

bool could_fold(const Node& node) {
  bool is_known = traits_of(node.op).folds && is_static(node.type.shape);
  if (is_known) for_each_size(node.op, [&](const Size& size) { is_known = is_known && size.is_static(); });
  return is_known;
}

}  // namespace wootz::passes
