#include "compiler/ir/type_rule.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/scalar.hpp"

namespace wootz::ir {
namespace {

void apply_type_rule(const Graph& graph, const Node& node, std::vector<Assumption>* assumed) {
  const TypeRule rule(graph, node, assumed);
  for (const Size& extent : node.type.shape) rule.not_negative(extent, "a size is negative");
  std::visit([&](const auto& op) { op.check(rule); }, node.op);
}

}  // namespace

void verify_node(const Graph& graph, const Node& node) { apply_type_rule(graph, node, nullptr); }

std::vector<Assumption> assumptions_of(const Graph& graph, const Node& node) {
  std::vector<Assumption> assumed;
  apply_type_rule(graph, node, &assumed);
  return assumed;
}

void require_type(const Type& actual, const Type& expected, std::string_view what) {
  require(actual.dtype == expected.dtype && std::ranges::equal(actual.shape, expected.shape, may_equal),
          "{} is {}, but must be {}", what, actual, expected);
}

const Shape& TypeRule::shape_of(size_t index, int rank) const {
  require(std::ssize(operand(index).shape) == rank, "operand {} is {}, but must have {} axes", index,
          operand(index), rank);
  return operand(index).shape;
}

void TypeRule::arity(size_t count) const {
  require(operand_count() == count, "it has {} operands, not {}", operand_count(), count);
}

void TypeRule::operand_is(size_t index, const Type& type) const {
  if (operand(index) == type) return;
  require_type(operand(index), type, fmt::format("operand {}", index));
  assume_equal(operand(index).shape, type.shape, "the sizes of its operands must agree");
}

void TypeRule::factor_is(size_t index, const Shape& shape) const {
  const bool is_narrow = dtype() == DType::f32 && is_narrow_factor(operand(index).dtype);
  operand_is(index, {is_narrow ? operand(index).dtype : dtype(), shape});
}

void TypeRule::result_is(const Type& type) const {
  require_type(node_.type, type, "its result");
  assume_equal(shape(), type.shape, "its sizes must agree with its operands'");
}

void TypeRule::not_negative(const Size& size, std::string_view fault) const {
  require(size.range().max >= 0, "{}", fault);
  if (lists_assumptions()) assume(less_equal(0, size), "its sizes must not be negative");
}

void TypeRule::literal(const Scalar& value) const {
  const Scalar rounded =
      is_float(dtype()) ? make_scalar(dtype(), value.real) : make_integer_scalar(dtype(), value.integer);
  require(value == rounded, "its literal is not a value of {}", dtype());
}

void TypeRule::takes(ScalarOp op, DType dtype) {
  require(contains(info(op).domain, dtype), "{} does not take {}", info(op).name, dtype);
}

void TypeRule::combines(ScalarOp op, DType dtype) {
  require(op == ScalarOp::add || op == ScalarOp::mul || op == ScalarOp::min || op == ScalarOp::max,
          "it cannot combine with {}", info(op).name);
  takes(op, dtype);
}

void TypeRule::assume(const Size& condition, std::string_view reason) const {
  if (lists_assumptions()) assumed_->push_back({condition, reason});
}

void TypeRule::assume_equal(const Shape& a, const Shape& b, std::string_view reason) const {
  if (!lists_assumptions()) return;
  for (size_t axis = 0; axis < a.size(); ++axis) assume(equal(a[axis], b[axis]), reason);
}

}  // namespace wootz::ir
