#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// Applies the type rule of a node's primitive. Its operands must exist. Throws Error with the reason alone.
void verify_node(const Graph& graph, const Node& node);

// A condition on sizes that a node needs in order to be valid in a call.
struct Assumption {
  Size condition;
  std::string_view reason;
};
// All of them, proved or not, for a node that verify_node() accepts.
std::vector<Assumption> assumptions_of(const Graph& graph, const Node& node);

// Throws Error if the dtypes or ranks differ, or two sizes can never be equal. `what` reads like "operand 1".
void require_type(const Type& actual, const Type& expected, std::string_view what);

// Whether a float32 product can read an operand of this dtype without a conversion.
constexpr bool is_narrow_factor(DType dtype) {
  return is_half(dtype) || dtype == DType::i8 || dtype == DType::u8;
}

inline bool may_equal(const Size& a, const Size& b) { return a == b || equal(a, b) != 0; }

// What a primitive's check() is given: one node, and the words in which to state a rule for it. These throw
// Error for what is wrong in every call. What only some calls satisfy becomes an assumption.
class TypeRule {
 public:
  // `assumed` is null if nobody asks for the assumptions.
  TypeRule(const Graph& graph, const Node& node, std::vector<Assumption>* assumed)
      : graph_(graph), node_(node), assumed_(assumed) {}

  // Of the result.
  const Type& type() const { return node_.type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }

  size_t operand_count() const { return node_.operands.size(); }
  // Only after arity() has shown that it exists.
  const Type& operand(size_t index) const { return graph_[node_.operands[index]].type; }
  // Requires that rank.
  const Shape& shape_of(size_t index, int rank) const;

  void arity(size_t count) const;
  void operand_is(size_t index, const Type& type) const;
  // An operand of a product has the result's dtype, or is narrow if that is float32.
  void factor_is(size_t index, const Shape& shape) const;
  void result_is(const Type& type) const;
  void not_negative(const Size& size, std::string_view fault) const;
  // Requires a value of the result's dtype.
  void literal(const Scalar& value) const;
  static void takes(ScalarOp op, DType dtype);
  // Requires add, mul, min or max, and a dtype that it takes.
  static void combines(ScalarOp op, DType dtype);

  bool lists_assumptions() const { return assumed_ != nullptr; }
  void assume(const Size& condition, std::string_view reason) const;
  void assume_equal(const Shape& a, const Shape& b, std::string_view reason) const;

 private:
  const Graph& graph_;
  const Node& node_;
  std::vector<Assumption>* assumed_;
};

}  // namespace wootz::ir
