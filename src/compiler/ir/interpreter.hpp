#pragma once

#include <map>

#include "compiler/ir/graph.hpp"

// The meaning of the primitives, written as plainly as possible: the oracle for every kernel, and the
// constant folder. It shares no code with generated kernels.

namespace wootz::ir {

// One node's result. It never writes to an operand, and may share an operand's memory.
Array evaluate(const Node& node, const std::vector<Array>& operands,
               const std::vector<Binding>& bindings = {});

// Of an array that is not empty.
Scalar first_element(const Array& array);

// State by name. A name that is missing starts from its initial value.
using StateValues = std::map<std::string, Array>;

// What a call leaves behind.
struct Results {
  std::vector<Array> outputs;
  std::vector<Array> inputs;
  StateValues state;
};

// Runs a graph a node at a time, and holds only the values that are still to be read. The graph must outlive
// it. Throws Error for a wrong input, a failed guard or a failed check, naming the source operation.
class Interpreter {
 public:
  Interpreter(const Graph& graph, std::vector<Array> inputs, StateValues state = {});

  bool done() const { return next_ == walk_.end(); }
  NodeId next() const { return *next_; }
  // Evaluates the next node. The caller may replace the result, and later nodes then read that.
  Array& step();
  // Of the node just evaluated, or of one of its operands.
  const Array& value(NodeId id) const { return values_[id]; }
  // Runs the remaining nodes. Written state and written inputs are replaced, not overwritten.
  Results finish();

  // Any node of the graph, on operands of the caller's.
  Array evaluate(NodeId id, const std::vector<Array>& operands) const;
  // What step() does after a Measure, for a caller that has the values from elsewhere.
  void measure(NodeId id, const Array& value);
  const std::vector<Binding>& bindings() const { return bindings_; }

 private:
  void release_after(NodeId id);
  void check_guards() const;

  const Graph& graph_;
  std::vector<Binding> bindings_;
  std::map<NodeId, Array> inputs_;
  StateValues state_;
  std::vector<Array> values_;
  std::vector<uint32_t> uses_left_;
  Walk walk_;
  Walk::Iterator next_;
};

// Runs a whole graph and gives its outputs.
std::vector<Array> interpret(const Graph& graph, std::vector<Array>& inputs, StateValues& state);
std::vector<Array> interpret(const Graph& graph, std::vector<Array> inputs);

}  // namespace wootz::ir
