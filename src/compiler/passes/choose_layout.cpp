#include <algorithm>
#include <cstdlib>

#include "compiler/ir/access.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

using Order = std::vector<int>;

Order inverse(const Order& order) {
  Order result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<int>(i);
  return result;
}

Shape permuted(const Shape& shape, const Order& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

// The first `rank` axes of `x` from the largest stride to the smallest. Those of size 1 keep their places.
// A broadcast has no order of its own, so it gets the identity.
Order memory_order(Value x, int rank) {
  const Sizes strides = access_of(x.node()).strides;
  Order places;
  for (int axis = 0; axis < rank; ++axis) {
    if (x.shape()[axis] == 1) continue;
    if (strides[axis] == 0) return all_axes(rank);
    places.push_back(axis);
  }
  Order sorted = places;
  std::ranges::sort(sorted, {},
                    [&](int axis) { return std::pair(-std::abs(estimate(strides[axis])), axis); });
  Order order = all_axes(rank);
  for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

// The first operand that is permuted decides.
Order preferred_order(const std::vector<Value>& operands, int rank) {
  for (const Value operand : operands) {
    Order order = memory_order(operand, rank);
    if (!std::ranges::is_sorted(order)) return order;
  }
  return all_axes(rank);
}

Op permuted(Op op, const Order& order) {
  if (auto* concat = std::get_if<Concat>(&op)) concat->axis = inverse(order)[concat->axis];
  if (auto* pad = std::get_if<Pad>(&op))
    *pad = {permuted(pad->before, order), permuted(pad->after, order), pad->value};
  return op;
}

Value in_memory_order(Builder& builder, const Op& op, std::vector<Value> operands, const Type& type) {
  const auto rank = static_cast<int>(type.shape.size());
  const Order order = preferred_order(operands, rank);
  if (std::ranges::is_sorted(order)) return builder.add(op, operands, type);
  for (Value& operand : operands) {
    Order with_reduced_axes = all_axes(operand.rank());
    std::ranges::copy(order, with_reduced_axes.begin());
    operand = merged(permute(operand, with_reduced_axes));
  }
  return permute(builder.add(permuted(op, order), operands, {type.dtype, permuted(type.shape, order)}),
                 inverse(order));
}

// Whether a broadcast has an element to read even where the axis that it repeats along is empty.
bool reads_even_if_empty(Value x) {
  return !x.node().is<View>() || stays_within(x.shape(), access_of(x.node()), product(x.operand(0).shape()));
}

Value once_along_broadcasts(Builder& builder, const Node& node, std::vector<Value> operands) {
  Shape shape = node.type.shape;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const bool repeats = std::ranges::all_of(operands, [&](Value x) { return is_broadcast(x, axis); });
    if (!repeats) continue;
    if (shape[axis].range().min > 0 ||
        (!checks_divisor(node) && std::ranges::all_of(operands, reads_even_if_empty)))
      shape[axis] = 1;
  }
  if (shape == node.type.shape) return in_memory_order(builder, node.op, operands, node.type);
  for (Value& operand : operands) operand = with_fewer_repeats(operand, shape);
  return broadcast_to(in_memory_order(builder, node.op, operands, {node.type.dtype, shape}), node.type.shape);
}

// A Gather of whole slices along one axis, as a resize takes them from an image. It keeps the image's order
// where its slices are then runs in memory.
std::optional<Value> slices_in_memory_order(const Node& node, const std::vector<Value>& operands) {
  const Value source = operands[0];
  const int rank = source.rank();
  if (operands.size() != 2 || rank < 3 || operands[1].rank() != rank) return std::nullopt;
  const Order order = memory_order(source, rank);
  if (std::ranges::is_sorted(order)) return std::nullopt;

  const Gather& given = *node.as<Gather>();
  const Value indices = without_broadcasts(operands[1], rank);
  const Sizes strides = dense_strides(source.shape());
  for (int place = 0; place + 1 < rank; ++place) {
    const int axis = order[place];
    Shape shape = source.shape();
    shape[axis] = node.type.shape[axis];
    Gather slices{{strides, 0}, {{source.extent(axis), strides[axis], given.indexed[0].wraps}}};
    slices.access.strides[axis] = 0;
    if (slices != given || shape != node.type.shape || product(indices.shape()) != shape[axis]) continue;
    if (indices.extent(axis) != shape[axis]) continue;
    const Value image = merged(permute(source, order));
    Selection selection =
        select_by_index(image, place, {reshape(indices, {shape[axis]})}, given.indexed[0].wraps);
    selection.indices[0] = merged(selection.indices[0]);
    return permute(gather(image, selection), inverse(order));
  }
  return std::nullopt;
}

std::optional<Value> lay_out(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (node.is(ScalarOp::copy)) return std::nullopt;  // Its whole purpose is the order that it has.
  if (node.is<Pointwise>()) return once_along_broadcasts(builder, node, operands);
  if (node.is<Gather>()) return slices_in_memory_order(node, operands);
  if (node.is<Reduce>() || node.is<Concat>() || node.is<Pad>() || node.is<Assert>()) {
    return in_memory_order(builder, node.op, operands, node.type);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Graph> choose_layout(const Graph& graph) { return rewrite(graph, lay_out); }

}  // namespace wootz::passes
