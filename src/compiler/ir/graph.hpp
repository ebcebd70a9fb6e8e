#pragma once

#include "base/block_vector.hpp"
#include "compiler/ir/op.hpp"
#include "compiler/ir/provenance.hpp"

namespace wootz::ir {

// An index into Graph::nodes. It names both an operation and the tensor that it gives.
using NodeId = uint32_t;
inline constexpr NodeId no_node = UINT32_MAX;
using OperandIds = SmallVector<NodeId, 4>;

struct Type {
  DType dtype = DType::f32;
  Shape shape;
  bool operator==(const Type&) const = default;
};
// "float32[s0, 768]"
std::string to_string(const Type& type);
Type type_of(const Array& array);

// Most nodes own no other memory. So a pass reads a graph as one stream, and copies it with few allocations.
struct Node {
  Op op;
  OperandIds operands;
  Type type;
  Origin origin = Origin::none;
  // Set by fusion: the last node of the kernel that computes this one. Nodes that need no code have none.
  NodeId kernel = no_node;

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

// Some of a tensor's elements, as a View would read them.
struct Region {
  Shape shape;
  Access access;

  static void attributes(auto& list) {
    list.required("shape", &Region::shape);
    list.included(&Region::access);
  }
};

enum class ValueStatus : uint8_t {
  held,    // A node has it. If that node is inside a kernel, it is computed but never stored.
  folded,  // It was constant, and has gone into other constants.
  fused,   // A pass rewrote the work so that it is never computed.
  unused,  // Nothing depended on it.
};

struct ValueLocation {
  ValueStatus status = ValueStatus::held;
  NodeId node = no_node;         // If it is held.
  std::optional<Region> region;  // Without one, it is the whole node.
};

// A tensor of the user's model, and what has become of it.
struct SourceValue {
  SourceId source = 0;
  uint32_t result = 0;  // Which of that operation's tensors.
  ValueLocation place;
};

// The nodes of a graph in one direction.
class Walk {
 public:
  struct Iterator {
    NodeId id;
    NodeId step;
    NodeId operator*() const { return id; }
    void operator++() { id += step; }
    bool operator==(const Iterator&) const = default;
  };

  Walk(NodeId first, NodeId end, int step);
  Iterator begin() const { return first_; }
  Iterator end() const { return {end_, first_.step}; }

  // How many this thread has made. Their number must not depend on the size of a model, and a test sees to
  // it.
  static uint64_t count();

 private:
  Iterator first_;
  NodeId end_;
};

// One entry point, in SSA form: operands come before their users.
// Each symbol must be given by some input axis, in its linear_form().
struct Graph {
  std::string name = "forward";
  BlockVector<Node> nodes;
  std::vector<NodeId> inputs;
  std::vector<Output> outputs;
  std::vector<Write> writes;
  std::vector<Guard> guards;
  // How Python nests the inputs and outputs, as JSON that the compiler only carries (see
  // docs/reference/python.md). Empty means positional tensors.
  std::string call_structure;
  // In the order of the model. These keep no node alive.
  std::vector<SourceValue> values;
  std::shared_ptr<Provenance> provenance = std::make_shared<Provenance>();

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  // Every loop over all nodes uses one of these.
  Walk forwards() const { return {0, size(), 1}; }
  Walk backwards() const { return {size() - 1, no_node, -1}; }
};

struct Module {
  std::vector<Graph> entries;  // If they share their provenance, source IDs are unique among them.
  std::string stage;           // The last pass that it has been through, or empty.
};

// Whether two graphs have the same nodes, outputs and writes, wherever they came from.
bool same_computation(const Graph& a, const Graph& b);
// "%7 = add : float32[4], from #3 add (aten.add.Tensor) at model.py:12"
std::string describe_node(const Graph& graph, NodeId id);

// After nodes have moved: makes the inputs, outputs, writes and values follow, from id to renumbered[id].
void renumber_references(Graph& graph, const std::vector<NodeId>& renumbered);

// How often each node is an operand, an output or a written value.
std::vector<uint32_t> count_uses(const Graph& graph);

}  // namespace wootz::ir
