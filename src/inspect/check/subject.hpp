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

// Generated code, in a new context. It shows the values that are in memory after some step, or that take no
// code. `graph` is the lowered one, and `launches` are its steps.
Subject executed(const std::shared_ptr<const runtime::Model>& model, size_t entry, const ir::Graph& graph,
                 const std::vector<plan::CpuStep>& launches, const std::vector<Array>& inputs);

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
