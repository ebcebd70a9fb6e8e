#pragma once

#include "base/device.hpp"
#include "ir/op.hpp"
#include "ir/provenance.hpp"

namespace wootz::ir {

// An index into Graph::nodes. It names both an operation and the tensor that it gives.
using NodeId = uint32_t;
inline constexpr NodeId no_node = UINT32_MAX;

struct Type {
  DType dtype = DType::f32;
  Shape shape;
  bool operator==(const Type&) const = default;
};
// "float32[s0, 768]"
std::string to_string(const Type& type);

struct Node {
  Op op;
  std::vector<NodeId> operands;
  Type type;
  Origin origin = Origin::none;
  // Set by fusion: the last node of the kernel that computes this one. Nodes that need no code have none.
  NodeId kernel = no_node;
  Device device = Device::cpu;

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  bool is(ScalarOp scalar_op) const { return is<Pointwise>() && as<Pointwise>()->op == scalar_op; }
};

struct Output {
  std::string name;
  NodeId value = no_node;
};

// When the call ends, the memory of `target`, a State or Input node, holds `value`.
struct Write {
  NodeId target = no_node;
  NodeId value = no_node;
};

// A condition on sizes that a call checks before it starts. Nodes may rely on it.
struct Guard {
  Size condition;
  std::string text;
  Origin origin = Origin::none;
};

// One entry point, in SSA form: operands come before their users.
// Each symbol must be given by some input axis, in its linear_form().
struct Graph {
  std::string name = "forward";
  std::vector<Node> nodes;
  std::vector<NodeId> inputs;
  std::vector<Output> outputs;
  std::vector<Write> writes;
  std::vector<Guard> guards;
  // How Python nests the inputs and outputs, as JSON that the compiler only carries (see docs/python.md).
  // Empty means positional tensors.
  std::string call_structure;
  std::shared_ptr<Provenance> provenance = std::make_shared<Provenance>();

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

struct Module {
  std::vector<Graph> entries;
};

// How often each node is an operand, an output or a written value.
std::vector<uint32_t> count_uses(const Graph& graph);

}  // namespace wootz::ir
