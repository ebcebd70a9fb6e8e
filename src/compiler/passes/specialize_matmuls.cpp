#include "base/joined.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/primitives/byte_matmul.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/thin_matmul.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

bool is_dense_along(Value x, int axis) { return access_of(x.node()).strides[x.axis(axis)] == 1; }

Value swap_last_axes(Value x) { return merged(transpose(x, -2, -1)); }

Value factor_of(Value x, int missing_axis, const Type& terms) {
  x = merged(unsqueeze(x, missing_axis));
  return merged(broadcast_to(convert(without_broadcasts(x, x.rank()), terms.dtype), terms.shape));
}

// The terms are built in the order that they are summed, so that they fuse and are never stored.
Value as_reduction(Value left, Value right, const Type& type) {
  const Type terms = {type.dtype, joined(type.shape, {left.extent(-1)})};
  const Value rows = factor_of(left, -2, terms);
  return reduce(ScalarOp::add, rows * factor_of(swap_last_axes(right), -3, terms), {-1}, false);
}

// The terms are built in the order of the matrix, so that split-reductions sees columns and cuts them into
// bands.
Value as_sum_of_rows(Value left, Value right, const Type& type) {
  const Type terms = {type.dtype, joined(without_last(type.shape, 1), {left.extent(-1), type.shape.back()})};
  const Value factors = factor_of(left, -1, terms);
  return reduce(ScalarOp::add, swap_last_axes(factors * factor_of(right, -3, terms)), {-1}, false);
}

// Many matrices, each too small to repay a task. Dot products along the depth must also add up their lanes.
bool is_tiny_batch(const Node& matmul, Value right) {
  const Shape& shape = matmul.type.shape;
  const int64_t most_multiplications = is_dense_along(right, -1) ? 2048 : 512;
  return estimate(product(without_last(shape, 2))) >= 8 &&
         (shape.end()[-2] * shape.back() * right.extent(-2)).range().max <= most_multiplications;
}

// What a 32-bit `x` was converted from, or else `x`.
Value before_conversion(Value x) {
  const Value source = x.node().is<View>() ? x.operand(0) : x;
  if (byte_size(x.dtype()) < 4 || !source.node().is(ScalarOp::convert)) return x;
  return merged(view(source.operand(0), x.shape(), access_of(x.node())));
}

std::optional<Value> specialize(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (!node.is<Matmul>() || node.as<Matmul>()->packed) return std::nullopt;
  const Value left = operands[0];
  const Value right = operands[1];
  const Size& depth = left.extent(-1);
  if (is_shallow(depth) || is_tiny_batch(node, right)) return as_reduction(left, right, node.type);
  if (left.extent(-2) == 1 && is_dense_along(right, -2)) return as_reduction(left, right, node.type);
  // The tile would first pair or widen the whole matrix, which takes longer than multiplying it by one row.
  if (left.extent(-2) == 1 && is_half(right.dtype()) && node.type.dtype == DType::f32)
    return as_sum_of_rows(left, right, node.type);

  if (has_few_columns(node, depth)) {
    constexpr int64_t fewest_to_swap = 2 * panel_width;
    if (is_dense_along(left, -1) || !is_dense_along(left, -2) || estimate(left.extent(-2)) < fewest_to_swap) {
      const bool is_strided = right.extent(-1) != 1 && !is_dense_along(right, -2);
      return as_reduction(left, is_strided ? swap_last_axes(dense(swap_last_axes(right))) : right, node.type);
    }
    // The transposed product has few rows, and reads the matrix along its lines.
    Type transposed = node.type;
    std::swap(transposed.shape.end()[-2], transposed.shape.back());
    return transpose(builder.add(node.op, {swap_last_axes(right), swap_last_axes(left)}, transposed), -2, -1);
  }

  if (node.type.dtype != DType::i32) return std::nullopt;
  const std::vector<Value> bytes = {before_conversion(left), before_conversion(right)};
  if (!multiplies_bytes(bytes[0].dtype(), bytes[1].dtype())) return std::nullopt;
  return builder.add(node.op, bytes, node.type);
}

}  // namespace

std::optional<Graph> specialize_matmuls(const Graph& graph) { return rewrite(graph, specialize); }

}  // namespace wootz::passes
