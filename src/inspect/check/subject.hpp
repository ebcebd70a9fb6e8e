#pragma once

#include "compiler/compile.hpp"
#include "compiler/ir/interpreter.hpp"
#include "runtime/model.hpp"

namespace wootz::inspect {

// One call of a model by some means, which shows source values as it comes to them. Values are numbered as
// in Graph::values, which passes keep in order. A subject borrows all that it was made from.
struct Subject {
  // Gives false when it has seen enough. The results may then be missing.
  using Sink = std::function<bool(size_t value, const Array& array)>;

  std::vector<bool> shows;
  std::function<ir::Results(const Sink& sink)> run;
};

Subject interpreted(const ir::Graph& graph, const std::vector<Array>& inputs);

// A step that a call runs, with the nodes of its device's lowered graph.
struct PlacedStep {
  Device device = Device::cpu;
  size_t index = 0;  // Among that device's steps.
  const fusion::Kernel* fused = nullptr;
  const std::vector<ir::NodeId>* reported = nullptr;  // What each of its StepReport::buffers holds.
};
// In the order in which they run.
std::vector<PlacedStep> placed_steps(const runtime::Model& model, size_t entry,
                                     const compiler::Lowering& lowering);

// The lowered graph of each device whose values are to be shown.
using WatchedGraphs = std::map<Device, const ir::Graph*>;

// Generated code, in a new context. It shows the values that are in memory after some step, or that take no
// code. It keeps `steps` and `graphs` itself.
Subject executed(const std::shared_ptr<const runtime::Model>& model, size_t entry,
                 const std::vector<PlacedStep>& steps, const WatchedGraphs& graphs,
                 const std::vector<Array>& inputs);

// A call that someone else has made.
struct Recording {
  std::map<size_t, Array> values;
  ir::Results results;
};
Subject replayed(const ir::Graph& graph, const Recording& recording);

// For each node, the source values that it holds.
std::vector<std::vector<size_t>> values_by_node(const ir::Graph& graph);
// A source value, from the value of the node that holds it.
Array read_value(const ir::ValueLocation& place, const Array& whole,
                 const std::vector<ir::Binding>& bindings);

}  // namespace wootz::inspect
