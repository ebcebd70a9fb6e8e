#include "formats/onnx/node_order.hpp"

#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text_map.hpp"

namespace wootz::onnx {
namespace {

constexpr size_t no_producer = SIZE_MAX;

// For each name of the graph, the node that gives it, if one does.
TextMap<size_t, std::string_view> find_producers(const GraphProto& graph) {
  TextMap<size_t, std::string_view> producers;
  const auto define = [&](std::string_view name, size_t node) {
    if (!name.empty() && !producers.emplace(name, node).second)
      fail("the file is damaged: it gives the tensor '{}' twice", escaped(name));
  };
  for (const ValueInfoProto& input : graph.inputs) define(input.name, no_producer);
  // An initializer may have the name of an input, as its default.
  const auto inputs = std::exchange(producers, {});
  for (const TensorProto& initializer : graph.initializers) define(initializer.name, no_producer);
  for (const auto& [name, node] : inputs) producers.emplace(name, node);
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const std::string& output : graph.nodes[node].outputs) define(output, node);
  }
  return producers;
}

// Depth first, with a stack of its own, since a chain may be as long as the graph.
std::vector<size_t> topological_order(const GraphProto& graph,
                                      const std::vector<std::vector<size_t>>& reads) {
  enum class Visit : uint8_t { none, begun, done };
  std::vector<Visit> visits(reads.size());
  std::vector<size_t> next_read(reads.size());
  std::vector<size_t> order;
  std::vector<size_t> stack;
  for (size_t root = 0; root < reads.size(); ++root) {
    if (visits[root] == Visit::none) stack.push_back(root);
    while (!stack.empty()) {
      const size_t node = stack.back();
      visits[node] = Visit::begun;
      if (next_read[node] == reads[node].size()) {
        visits[node] = Visit::done;
        order.push_back(node);
        stack.pop_back();
        continue;
      }
      const size_t producer = reads[node][next_read[node]++];
      if (visits[producer] == Visit::begun) {
        const NodeProto& culprit = graph.nodes[producer];
        fail("its graph has a cycle: the {} node '{}' depends on its own result; export the model again",
             escaped(culprit.op_type), escaped(culprit.name.empty() ? culprit.outputs[0] : culprit.name));
      }
      if (visits[producer] == Visit::none) stack.push_back(producer);
    }
  }
  return order;
}

}  // namespace

Names sort_nodes(GraphProto& graph, std::span<const Names> captured) {
  const auto producers = find_producers(graph);
  std::set<std::string> outer;
  const auto producer_of = [&](const std::string& name) {
    if (const auto found = producers.find(name); found != producers.end()) return found->second;
    if (!name.empty()) outer.insert(name);
    return no_producer;
  };
  std::vector<std::vector<size_t>> reads(graph.nodes.size());
  for (size_t node = 0; node < reads.size(); ++node) {
    for (const Names* names : {&std::as_const(graph.nodes[node].inputs), &captured[node]}) {
      for (const std::string& name : *names) {
        if (const size_t producer = producer_of(name); producer != no_producer)
          reads[node].push_back(producer);
      }
    }
  }
  for (const ValueInfoProto& output : graph.outputs) producer_of(output.name);

  std::vector<NodeProto> sorted;
  sorted.reserve(reads.size());
  for (const size_t node : topological_order(graph, reads)) sorted.push_back(std::move(graph.nodes[node]));
  graph.nodes = std::move(sorted);
  return {outer.begin(), outer.end()};
}

}  // namespace wootz::onnx
