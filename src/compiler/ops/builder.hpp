#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ops {

using namespace ir;

class Builder;

// A tensor in a graph under construction. Valid while its builder lives.
class Value {
 public:
  Value(Builder& builder, NodeId id) : builder_(&builder), id_(id) {}

  Builder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  // These references stay valid as the graph grows.
  const Node& node() const;
  const Type& type() const { return node().type; }
  const Shape& shape() const { return type().shape; }

  DType dtype() const { return type().dtype; }
  int rank() const { return static_cast<int>(shape().size()); }
  // An axis that may count from the end, counted from the start. Throws Error if there is none.
  int axis(int axis) const;
  const Size& extent(int axis) const { return shape()[this->axis(axis)]; }
  Value operand(size_t index) const { return {*builder_, node().operands[index]}; }

  bool operator==(const Value&) const = default;

 private:
  Builder* builder_;
  NodeId id_;
};

// Appends nodes to a graph. The vocabulary is in this folder's other headers: free functions
// over Value that check their operands and throw Error, to which a front end adds the source line.
class Builder {
 public:
  Builder();
  // For an entry point that numbers its source operations after those of others.
  explicit Builder(std::shared_ptr<Provenance> provenance);
  // Starts again with the name, guards, call structure and provenance of `original`, which must outlive it.
  // For as long as the nodes that are added repeat the original's, they are borrowed and not stored.
  explicit Builder(const Graph& original);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  Provenance& provenance() { return *graph_.provenance; }
  const std::shared_ptr<Provenance>& shared_provenance() const { return graph_.provenance; }
  // Those that the inputs and measures so far give.
  Sizes symbols() const;
  // For a size that is measured. A loop's body shares the names of the graph around it, so that none comes
  // twice.
  std::string new_size_name() { return "data_" + std::to_string((*named_sizes_)++); }
  void share_size_names(const Builder& outer) { named_sizes_ = outer.named_sizes_; }
  // New nodes and guards get this origin.
  void set_origin(Origin origin) { origin_ = origin; }
  Origin origin() const { return origin_; }

  Value input(std::string name, Type type);
  Value constant(std::string name, Array data);
  Value state(std::string name, Array initial);
  Value undefined(Type type);
  Value fill(Type type, double value);
  Value fill_integer(Type type, int64_t value);
  Value fill_size(Shape shape, const Size& value);
  Value iota(Shape shape);
  // Appends a primitive as it is. The verifier checks it later.
  Value add(Op op, const std::vector<Value>& operands, Type type);
  // The same with the operation and type of `node`, which are copied only if they must be.
  Value add_like(const Node& node, const std::vector<Value>& operands);

  // Makes calls check a condition. Throws Error, quoting `text`, if it can never hold.
  void guard(const Size& condition, std::string text);
  // The same for a == b. `what` reads like "the inner sizes of a matmul".
  void guard_equal(const Size& a, const Size& b, std::string_view what);

  // Records that `value` is a result of the source operation that the current origin stands for.
  void record_result(uint32_t result, Value value);
  void record(SourceValue value) { graph_.values.push_back(std::move(value)); }
  // Says why the current operation misses a fusion or a fast path.
  void remark(std::string text) { provenance().remark(origin_, std::move(text)); }

  void output(std::string name, Value value);
  void write(Value target, Value value);

  const Node& node(NodeId id) const;
  // Takes back the assertions that `value` is or has in its body, so that it is dead unless something reads
  // it.
  void withdraw_assertions(Value value);
  // Records that `value` now also stands for the source operations in `origin`.
  void add_origin(Value value, Origin origin);
  // Whether the nodes, guards, outputs and writes are exactly those of the original.
  bool has_repeated_original() const;
  Graph finish() &&;

 private:
  struct Storage;
  const Node* next_of_original(const std::vector<Value>& operands) const;
  Value borrow(const Node& next);

  Graph graph_;
  std::unique_ptr<Storage> storage_;
  Origin origin_ = Origin::none;
  std::shared_ptr<int> named_sizes_ = std::make_shared<int>(0);
};

}  // namespace wootz::ops
