#include "ir/block_ops.hpp"

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"

namespace wootz::ir {
namespace {

// What BlockMatmul takes in place of `x`, each with the same leading axes.
std::vector<Value> activations(Value x, const BlockMatrix& weight) {
  require(x.dtype() == DType::f32 && x.extent(-1) == weight.depth,
          "a weight of depth {} cannot be applied to {}", weight.depth, x.type());
  if (weight.format.is_float()) return {x};
  const auto in_runs_of = [&](Value v, int64_t length) {
    Shape shape = x.shape();
    shape.back() = weight.depth / length;
    shape.emplace_back(length);
    return reshape(v, shape);
  };
  const Value blocks = in_runs_of(x, weight.format.block_weights());
  const Value largest = reduce(ScalarOp::max, pointwise(ScalarOp::abs, {blocks}), {-1}, true);
  const Value reach =
      pointwise(ScalarOp::max, {largest, like(largest, 1e-30)});  // So that it has an inverse.
  const Value rounded = pointwise(ScalarOp::round, {blocks * (like(reach, 127) / reach)});
  return {reshape(convert(rounded, DType::i8), x.shape()), pick(reach * (1.0 / 127), -1, 0),
          reduce(ScalarOp::add, in_runs_of(rounded, weight.format.group), {-1}, false)};
}

}  // namespace

Value block_linear(Value x, const BlockMatrix& weight) {
  std::vector<Value> operands = activations(x, weight);
  operands.push_back(weight.panels);
  return x.builder().add(BlockMatmul{weight.format}, operands, {DType::f32, {x.extent(0), weight.outputs}});
}

Value block_linear(Value x, const BlockMatrix& weight, Value experts) {
  const Size rows = product(experts.shape());
  std::vector<Value> operands = activations(x, weight);
  for (Value& part : operands) {
    const Size length = part.extent(-1);
    part = reshape(broadcast_to(part, {experts.extent(0), experts.extent(1), length}), {rows, length});
  }
  operands.insert(operands.end(), {weight.panels, reshape(experts, {rows})});
  const Value sums =
      x.builder().add(BlockMatmul{weight.format, true}, operands, {DType::f32, {rows, weight.outputs}});
  return reshape(sums, {experts.extent(0), experts.extent(1), weight.outputs});
}

Value block_rows(const BlockMatrix& weight, Value indices) {
  return indices.builder().add(BlockRows{weight.format, weight.outputs}, {weight.panels, indices},
                               {DType::f32, {indices.extent(0), weight.depth}});
}

}  // namespace wootz::ir
