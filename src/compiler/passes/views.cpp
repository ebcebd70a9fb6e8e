#include "compiler/passes/views.hpp"

#include <algorithm>

#include "base/joined.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::passes {

using namespace ops;

Value merged(Value x) {
  const auto* outer = x.node().as<View>();
  if (outer == nullptr) return x;
  Builder& builder = x.builder();
  // Merged graphs keep this recursion as shallow as the chain of views that one rule has just built.
  Value source = merged(x.operand(0));
  Access access = outer->access;
  if (source.node().is<Fill>() || source.node().is<FillSize>())
    return builder.add(source.node().op, {}, x.type());

  if (const auto* inner = source.node().as<View>()) {
    if (std::optional<Access> both = compose(x.shape(), access, source.shape(), inner->access)) {
      access = std::move(*both);
      source = source.operand(0);
    } else {
      builder.remark("its operand is copied first, since strides cannot express this view of a view");
      source = copy(source);
    }
  }
  if (x.shape() == source.shape() && access.offset == 0 && is_dense(x.shape(), access.strides)) return source;
  return source == x.operand(0) ? x : view(source, x.shape(), std::move(access));
}

Value dense(Value x) {
  x = merged(x);
  return is_dense(x.shape(), access_of(x.node()).strides) ? x : copy(x);
}

bool is_broadcast(Value x, int axis) {
  return x.node().is<Fill>() || x.node().is<FillSize>() || access_of(x.node()).strides[axis] == 0;
}

bool repeats_elements(const Node& node) {
  return node.is<View>() && std::ranges::count(coalesce(node.type.shape, access_of(node).strides), Size(0),
                                               &StridedAxis::stride) > 0;
}

Value with_fewer_repeats(Value x, const Shape& shape) {
  if (shape == x.shape()) return x;
  return merged(view(x.node().is<View>() ? x.operand(0) : x, shape, access_of(x.node())));
}

Value without_broadcasts(Value x, int axes) {
  Shape shape = x.shape();
  for (int axis = 0; axis < axes; ++axis) {
    if (is_broadcast(x, axis)) shape[axis] = 1;
  }
  return with_fewer_repeats(x, shape);
}

Value in_panels(Value matrices) {
  const Size& depth = matrices.extent(-2);
  const Size panels = ceil_divide(matrices.extent(-1), panel_width);
  const auto with_batch_of = [](Value x, const Shape& last) {
    Shape shape(x.shape().begin(), x.shape().end() - 2);
    shape.insert(shape.end(), last.begin(), last.end());
    return shape;
  };

  Value distinct = without_broadcasts(matrices, matrices.rank() - 2);
  Pad padding{Shape(distinct.rank()), Shape(distinct.rank()), {}};
  padding.after.back() = panels * panel_width - distinct.extent(-1);
  // Built as it is: pad() would add a guard, since the algebra cannot show that this amount is never
  // negative.
  if (padding.after.back() != 0) {
    distinct = distinct.builder().add(
        padding, {distinct}, {distinct.dtype(), with_batch_of(distinct, {depth, panels * panel_width})});
  }
  const Value split = reshape(distinct, with_batch_of(distinct, {depth, panels, panel_width}));
  return merged(
      broadcast_to(transpose(split, -3, -2), with_batch_of(matrices, {panels, depth, panel_width})));
}

Value in_paired_panels(Value matrices) {
  const Value all = in_panels(matrices);
  const Value distinct = without_broadcasts(all, all.rank() - 3);
  const Size pairs = floor_divide(matrices.extent(-2), 2);
  const Value split = reshape(distinct, joined(without_last(distinct.shape(), 2), {pairs, 2, panel_width}));
  const auto paired_shape = [&](Value x) {
    return joined(without_last(x.shape(), 2), {pairs, 2 * panel_width});
  };
  return merged(broadcast_to(reshape(transpose(split, -2, -1), paired_shape(distinct)), paired_shape(all)));
}

bool takes_pairs(const Type& left, DType right) {
  const Size& depth = left.shape.back();
  return left.dtype == DType::bf16 && right == DType::bf16 && depth.is_static() && depth != 0 &&
         depth.value() % 2 == 0;
}

std::vector<bool> find_fixed(const Graph& graph) {
  std::vector<bool> is_fixed(graph.size());
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    is_fixed[id] = !node.is<Input>() && !node.is<State>() &&
                   std::ranges::all_of(node.operands, [&](NodeId operand) { return is_fixed[operand]; });
  }
  return is_fixed;
}

bool is_weight(const Graph& graph, NodeId id) { return graph[source_of(graph, id)].is<Constant>(); }

bool is_per_column(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.type.shape.empty() || !(node.is<Fill>() || is_weight(graph, id))) return false;
  const Access access = access_of(node);
  for (size_t axis = 0; axis + 1 < access.strides.size(); ++axis) {
    if (!node.is<Fill>() && access.strides[axis] != 0 && node.type.shape[axis] != 1) return false;
  }
  return true;
}

Value first_row(Value x) { return merged(reshape(without_broadcasts(x, x.rank() - 1), {x.extent(-1)})); }

}  // namespace wootz::passes
