#include "compiler/passes/constant_values.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ir/interpreter.hpp"
#include "runtime/cpu/thread_count.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// Nodes in the graph's order, which share nothing with other groups but constants.
struct Group {
  std::vector<NodeId> nodes;
  size_t done = 0;
  std::exception_ptr failure;  // Of the first that is not done.
};

std::vector<Group> connected_groups(const Graph& graph, const std::vector<NodeId>& nodes) {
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
    groups[place].nodes.push_back(id);
  }
  return groups;
}

class Evaluation {
 public:
  Evaluation(const Graph& graph, const std::vector<Need>& needs)
      : graph_(graph), needs_(needs), values_(graph.size()), readers_left_(graph.size()) {
    std::vector<NodeId> computed;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (needs[id] == Need::none) continue;
      if (const auto* constant = graph[id].as<Constant>()) {
        values_[id] = constant->data;
        continue;
      }
      computed.push_back(id);
      for (const NodeId operand : graph[id].operands) ++readers_left_[operand];
      has_large_result_ |= needs[id] == Need::result && product(graph[id].type.shape).value() >= large;
    }
    groups_ = connected_groups(graph, computed);
  }

  std::vector<Array> finish() && {
    // Threads of its own, since a compile must not start the runtime's team, or take it from a model.
    std::vector<std::future<void>> helpers(threads() - 1);
    for (std::future<void>& helper : helpers)
      helper = std::async(std::launch::async | std::launch::deferred, [this] { take_groups(); });
    take_groups();
    helpers.clear();  // Waits for them.

    for (const Group& group : groups_) {
      try {
        if (group.failure) std::rethrow_exception(group.failure);
      } catch (const Error& error) {
        fail("{}: {}", describe_node(graph_, group.nodes[group.done]), error.what());
      }
    }
    return std::move(values_);
  }

 private:
  static constexpr int64_t large = 1 << 16;  // Elements that repay starting a thread.
  // Each holds its group's temporaries, so this bounds the memory.
  static constexpr size_t most_threads = 8;

  size_t threads() const {
    if (!has_large_result_) return 1;
    return std::min({groups_.size(), most_threads, static_cast<size_t>(runtime::usable_cpus())});
  }

  // They are taken in order, so the first that fails is the same with any number of threads.
  void take_groups() {
    for (size_t i = next_group_++; i < groups_.size(); i = next_group_++) {
      Group& group = groups_[i];
      try {
        for (; group.done < group.nodes.size(); ++group.done) compute(group.nodes[group.done]);
      } catch (...) {
        group.failure = std::current_exception();
        next_group_ = groups_.size();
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
  std::atomic<size_t> next_group_ = 0;
  // A thread changes only its own group's entries.
  std::vector<Group> groups_;
  std::vector<Array> values_;
  std::vector<uint32_t> readers_left_;
};

}  // namespace

std::vector<Array> constant_values(const Graph& graph, const std::vector<Need>& needs) {
  return Evaluation(graph, needs).finish();
}

}  // namespace wootz::passes
