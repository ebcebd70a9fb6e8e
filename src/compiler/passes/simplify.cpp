#include <algorithm>

#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

bool is_fill(Value x) { return x.node().is<Fill>(); }

bool is_fill_of(Value x, double value) {
  return is_fill(x) && x.node().as<Fill>()->value == make_scalar(x.dtype(), value);
}

bool is_iota(Value x) { return (x.node().is<View>() ? x.operand(0) : x).node().is<Iota>(); }

// The operand that leaves the other as it is. For floats, x + 0 would turn -0 into 0.
std::optional<double> neutral_element(ScalarOp op, DType dtype) {
  if (op == ScalarOp::add) return -0.0;
  if (op == ScalarOp::mul || op == ScalarOp::div) return 1;
  if (op == ScalarOp::sub || op == ScalarOp::bit_or || op == ScalarOp::bit_xor) return 0;
  if (op == ScalarOp::bit_and) return dtype == DType::boolean ? 1 : -1;
  return std::nullopt;
}

// What combining one element gives. A sum starts from 0, and so is never -0.
Value combined_alone(ScalarOp op, Value x) { return op == ScalarOp::add && is_float(x.dtype()) ? x + 0 : x; }

Value combined_fills(Builder& builder, const Node& node, const std::vector<Value>& fills) {
  std::vector<Array> elements;
  for (const Value fill : fills)
    elements.push_back(evaluate({.op = fill.node().op, .type = {fill.dtype(), {}}}, {}));
  const Array result = evaluate({.op = node.op, .type = {node.type.dtype, {}}}, elements);
  return builder.add(Fill{first_element(result)}, {}, node.type);
}

std::optional<Value> simplify_pointwise(Builder& builder, const Node& node,
                                        const std::vector<Value>& operands) {
  const ScalarOp op = node.as<Pointwise>()->op;
  if (std::ranges::all_of(operands, is_fill) && !checks_divisor(node))
    return combined_fills(builder, node, operands);
  if (op == ScalarOp::copy && !operands[0].node().is<View>()) return operands[0];
  if (op == ScalarOp::select && is_fill(operands[0])) return operands[is_fill_of(operands[0], 1) ? 1 : 2];
  if (op == ScalarOp::bit_and && (is_fill_of(operands[0], 0) || is_fill_of(operands[1], 0)))
    return builder.fill(node.type, 0);
  // transformers starts a mask from `positions >= 0`, which would give it a row for each query.
  if (op == ScalarOp::le && is_fill_of(operands[0], 0) && is_iota(operands[1]))
    return builder.fill(node.type, 1);
  if (const std::optional<double> neutral = neutral_element(op, node.type.dtype)) {
    const bool commutes = op != ScalarOp::sub && op != ScalarOp::div;
    if (is_fill_of(operands[1], *neutral)) return operands[0];
    if (commutes && is_fill_of(operands[0], *neutral)) return operands[1];
  }
  return std::nullopt;
}

std::optional<Value> simplify_reduce(Builder& builder, const Node& node, Value source) {
  const Reduce& reduce = *node.as<Reduce>();
  const Size row = product({source.shape().end() - reduce.axes, source.shape().end()});
  if (row == 0) return builder.add(Fill{identity_of(reduce.op, node.type.dtype)}, {}, node.type);
  if (row == 1) return combined_alone(reduce.op, merged(reshape(source, node.type.shape)));
  return std::nullopt;
}

// A write through a view, as in cache[layer].index_copy_(), updates the view and puts all of it back. This
// makes that update in the base, so that the rest of the view is never copied.
std::optional<Value> update_through_view(const Update& outer, Value base, Value values) {
  const auto* inner = values.node().as<Update>();
  if (inner == nullptr || !outer.indexed.empty()) return std::nullopt;
  const auto* view = values.operand(0).node().as<View>();
  if (view == nullptr || values.operand(0).operand(0) != base || view->access != outer.access)
    return std::nullopt;

  // Each index moves along one more axis.
  Shape shape = values.operand(1).shape();
  Access access = inner->access;
  for (const IndexedAxis& axis : inner->indexed) {
    shape.push_back(axis.extent);
    access.strides.push_back(axis.stride);
  }
  std::optional<Access> composed = compose(shape, access, values.shape(), outer.access);
  if (!composed) return std::nullopt;
  Update direct = *inner;
  for (size_t i = direct.indexed.size(); i-- > 0; composed->strides.pop_back())
    direct.indexed[i].stride = composed->strides.back();
  direct.access = std::move(*composed);

  std::vector<Value> operands = {base};
  for (size_t i = 1; i < values.node().operands.size(); ++i) operands.push_back(values.operand(i));
  return base.builder().add(direct, operands, base.type());
}

std::optional<Value> simplify_update(const Node& node, Value base, Value values) {
  const Update& update = *node.as<Update>();
  if (product(values.shape()) == 0) return base;
  const bool replaces_all = update.indexed.empty() && update.access.offset == 0 &&
                            is_dense(values.shape(), update.access.strides) &&
                            product(values.shape()) == product(base.shape());
  if (replaces_all) return reshape(values, base.shape());
  return update_through_view(update, base, values);
}

// Keys or values with each head once, if `x` is a copy that has each several times in a row.
std::optional<Value> without_repeated_heads(Value x) {
  const DType dtype = x.dtype();
  if (x.node().is(ScalarOp::convert)) x = x.operand(0);
  if (!x.node().is<View>() || !x.operand(0).node().is(ScalarOp::copy)) return std::nullopt;
  const Value copied = x.operand(0).operand(0);
  if (!copied.node().is<View>()) return std::nullopt;

  const Sizes strides = dense_strides(copied.shape());
  for (int axis = 0; axis < copied.rank(); ++axis) {
    const Size& repeats = copied.shape()[axis];
    Access access = access_of(x.node());
    if (strides[axis] != access.strides[1] || repeats.range().min < 2 || remainder(x.extent(1), repeats) != 0)
      continue;
    // Split the heads into groups, and see whether those of one group are the same elements.
    const Shape shape = {x.extent(0), floor_divide(x.extent(1), repeats), repeats, x.extent(2), x.extent(3)};
    access.strides.insert(access.strides.begin() + 1, strides[axis] * repeats);
    const std::optional<Access> direct = compose(shape, access, copied.shape(), access_of(copied.node()));
    if (direct && direct->strides[2] == 0)
      return convert(merged(pick(view(copied.operand(0), shape, *direct), 2, 0)), dtype);
  }
  return std::nullopt;
}

std::optional<Value> simplify_attention(Builder& builder, const Node& node, std::vector<Value> operands) {
  const std::vector<Value> before = operands;
  if (operands.size() == 4 && !node.as<Attention>()->ranged && is_fill_of(operands[3], 0))
    operands.pop_back();
  // Models repeat grouped heads themselves, which would copy a whole cache for each token.
  const std::optional<Value> keys = without_repeated_heads(operands[1]);
  const std::optional<Value> values = without_repeated_heads(operands[2]);
  if (keys && values && keys->extent(1) == values->extent(1)) {
    operands[1] = *keys;
    operands[2] = *values;
  }
  if (operands == before) return std::nullopt;
  return builder.add(node.op, operands, node.type);
}

std::optional<Value> simplify_node(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (operands.empty()) return std::nullopt;
  if (product(node.type.shape) == 0 && !has_effect(node)) return builder.undefined(node.type);
  if (node.is<Pointwise>()) return simplify_pointwise(builder, node, operands);
  if (node.is<Reduce>()) return simplify_reduce(builder, node, operands[0]);
  if (node.is<Update>()) return simplify_update(node, operands[0], operands[1]);
  if (node.is<Scan>() && node.type.shape.back() == 1) return combined_alone(node.as<Scan>()->op, operands[0]);
  if (node.is<Attention>()) return simplify_attention(builder, node, operands);
  return std::nullopt;
}

}  // namespace

std::optional<Graph> simplify(const Graph& graph) { return rewrite(graph, simplify_node); }

}  // namespace wootz::passes
