// The primitives that move elements without computing on them.

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/reference/movement.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

bool is_negative(const Size& size) { return size.range().max < 0; }
bool is_positive(const Size& size) { return size.range().min > 0; }

// Refuses a selection that leaves `source` in every call.
void check_bounds(const Shape& extents, const Access& access, const Type& source) {
  if (!std::ranges::all_of(extents, is_positive)) return;
  Size lowest = access.offset;
  Size highest = access.offset;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const Size& stride = access.strides[axis];
    Size& end = is_negative(stride) ? lowest : highest;
    end = end + (extents[axis] - 1) * stride;
  }
  const Size count = product(source.shape);
  require(!is_negative(lowest), "position {} is outside {}", lowest, source);
  require(!is_negative(count - 1 - highest), "position {} is outside {}", highest, source);
}

// What keeps a selection inside `source`, unless it is empty. The last `indexed` axes depend on data.
Sizes conditions_of_bounds(const Shape& extents, size_t indexed, const Access& access, const Type& source) {
  Size is_empty = 0;
  Sizes conditions;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (axis < extents.size() - indexed) {
      is_empty = max(is_empty, less(extents[axis], 1));
    } else {
      conditions.push_back(less(0, extents[axis]));  // A kernel that meets a bad index carries on with 0.
    }
  }
  const auto [lowest, highest] = extreme_positions(extents, access);
  conditions.push_back(less_equal(0, lowest));
  conditions.push_back(less(highest, product(source.shape)));
  for (Size& condition : conditions) condition = max(condition, is_empty);
  return conditions;
}

// The selection lies in operand 0, and its indices are the last operands.
void check_selection(const TypeRule& rule, Shape shape, Access access,
                     const std::vector<IndexedAxis>& indexed) {
  require(access.strides.size() == shape.size(), "it has {} strides for {} axes", access.strides.size(),
          shape.size());
  for (size_t i = rule.operand_count() - indexed.size(); i < rule.operand_count(); ++i) {
    rule.operand_is(i, {DType::i64, shape});
  }
  for (const IndexedAxis& axis : indexed) {
    shape.push_back(axis.extent);
    access.strides.push_back(axis.stride);
  }
  check_bounds(shape, access, rule.operand(0));
  if (!rule.lists_assumptions()) return;
  for (const Size& condition : conditions_of_bounds(shape, indexed.size(), access, rule.operand(0)))
    rule.assume(condition, "it must stay inside its operand");
}

reference::Layout layout_in(const Evaluation& node, const Access& access) {
  return {node.sizes(access.strides), node.size(access.offset)};
}

std::vector<reference::Index> indices_in(const Evaluation& node, const std::vector<IndexedAxis>& axes) {
  std::vector<reference::Index> result;
  result.reserve(axes.size());
  size_t operand = node.operands.size() - axes.size();
  for (const IndexedAxis& axis : axes)
    result.push_back({node.operands[operand++], node.size(axis.extent), node.size(axis.stride), axis.wraps});
  return result;
}

}  // namespace

void View::check(const TypeRule& rule) const { Gather{access, {}}.check(rule); }

Array View::evaluate(const Evaluation& node) const {
  return reference::view(node.operands[0], node.shape, layout_in(node, access));
}

void Gather::check(const TypeRule& rule) const {
  rule.arity(1 + indexed.size());
  rule.result_is({rule.operand(0).dtype, rule.shape()});
  check_selection(rule, rule.shape(), access, indexed);
}

Array Gather::evaluate(const Evaluation& node) const {
  return reference::gather(node.operands[0], node.shape, layout_in(node, access), indices_in(node, indexed));
}

std::optional<Size> Gather::elements_read(const Graph& /*graph*/, const Node& node, size_t operand) const {
  if (operand != 0) return std::nullopt;
  return product(node.type.shape);
}

void Update::check(const TypeRule& rule) const {
  rule.arity(2 + indexed.size());
  rule.result_is(rule.operand(0));
  const Shape& values = rule.operand(1).shape;
  rule.operand_is(1, {rule.dtype(), values});
  check_selection(rule, values, access, indexed);
  if (accumulates) {
    require(!indexed.empty(), "it accumulates without indices");
    TypeRule::combines(combiner, rule.dtype());
  } else {
    require(combiner == ScalarOp::add, "it combines with {} but does not accumulate", info(combiner).name);
  }
  if (!indexed.empty() || !std::ranges::all_of(values, is_positive)) return;
  for (size_t axis = 0; axis < values.size(); ++axis) {
    require(access.strides[axis] != 0 || !is_positive(values[axis] - 1), "axis {} repeats a position", axis);
  }
}

Array Update::evaluate(const Evaluation& node) const {
  return reference::update(node.operands[0], node.operands[1], layout_in(node, access),
                           indices_in(node, indexed), accumulates ? std::optional(combiner) : std::nullopt);
}

std::optional<Size> Update::elements_read(const Graph& graph, const Node& node, size_t operand) const {
  if (operand != 0) return std::nullopt;
  return accumulates ? product(iteration_shape(graph, node)) : 0;
}

void Concat::check(const TypeRule& rule) const {
  require(rule.operand_count() > 0, "it has no operands");
  require(axis >= 0 && axis < rule.rank(), "there is no axis {}", axis);
  Type expected = rule.type();
  Size total;
  for (size_t i = 0; i < rule.operand_count(); ++i) {
    expected.shape[axis] = rule.shape_of(i, rule.rank())[axis];
    rule.operand_is(i, expected);
    total = total + expected.shape[axis];
  }
  expected.shape[axis] = total;
  rule.result_is(expected);
}

Array Concat::evaluate(const Evaluation& node) const {
  return reference::concat(node.operands, node.shape, axis);
}

void Pad::check(const TypeRule& rule) const {
  rule.arity(1);
  rule.literal(value);
  Type expected = rule.operand(0);
  require(before.size() == expected.shape.size() && after.size() == expected.shape.size(),
          "it needs two amounts for each of {} axes", expected.shape.size());
  for (size_t axis = 0; axis < expected.shape.size(); ++axis) {
    rule.not_negative(before[axis], "an amount is negative");
    rule.not_negative(after[axis], "an amount is negative");
    expected.shape[axis] = before[axis] + expected.shape[axis] + after[axis];
  }
  rule.result_is(expected);
}

Array Pad::evaluate(const Evaluation& node) const {
  return reference::pad(node.operands[0], node.shape, node.sizes(before),
                        reference::literal(node.dtype, value));
}

void Reinterpret::check(const TypeRule& rule) const {
  rule.arity(1);
  require(exact_quotient(offset, byte_size(rule.dtype())).has_value(), "its offset is not whole elements");
  rule.not_negative(offset, "its offset is negative");
  rule.not_negative(product(rule.operand(0).shape) * byte_size(rule.operand(0).dtype) - offset -
                        product(rule.shape()) * byte_size(rule.dtype()),
                    "its bytes are outside its operand");
}

Array Reinterpret::evaluate(const Evaluation& node) const {
  Array result = node.allocate_result();
  const int64_t first = node.size(offset);
  const Bytes& source = node.operands[0].bytes;
  require(first >= 0 && first + result.bytes.size() <= source.size(), "its bytes are outside its operand");
  std::copy_n(source.data() + first, result.bytes.size(), result.bytes.mutable_data());
  return result;
}

}  // namespace wootz::ir
