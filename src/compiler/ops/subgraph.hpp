#pragma once

#include <unordered_map>

#include "compiler/ops/control_flow.hpp"

namespace wootz::ops {

// The work of a branch or of an iteration. It is built before the loop that runs it, so that the loop can be
// chosen by the types of its results.
struct Subgraph {
  Graph graph;      // Its inputs are the symbols, the parameters and then the captured values.
  Values captured;  // Of the graph around it.

  const Type& parameter(size_t index) const { return graph[graph.inputs[1 + index]].type; }
  const Type& result(size_t index) const { return graph[graph.outputs[index].value].type; }
  size_t result_count() const { return graph.outputs.size(); }
};

class SubgraphBuilder {
 public:
  explicit SubgraphBuilder(Builder& outer);

  Builder& builder() { return builder_; }
  // All of these come before the first capture.
  Value parameter(Type type);
  // What stands for a value of the outer graph.
  Value capture(Value x);
  // The same for one that depends on no input. It is computed again, so that weights are still packed.
  Value repeat(Value x);
  // The value of the outer graph that an input stands for, unless it is a parameter.
  std::optional<Value> source_of(Value input) const;
  Subgraph finish(const Values& results) &&;

 private:
  Builder builder_;
  Values captured_;
  std::unordered_map<NodeId, Value> inside_;  // By the outer graph's node.
};

// Builds a subgraph's nodes and guards again, and gives its results. `builder` must have the symbols of its
// parameters, and none that it measures.
Values inline_subgraph(Builder& builder, const Subgraph& subgraph, const Values& parameters,
                       const Values& captured);

// Whether a size mentions only symbols that a graph has.
bool has_symbols_of(const Builder& builder, const Size& size);

}  // namespace wootz::ops
