// The tensor cores are so much faster than our own tiles that a copy of an operand is soon repaid.

#include "compiler/cuda/passes/passes.hpp"
#include "compiler/cuda/schedules/blas_matrix.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes::cuda {

using namespace ops;

namespace {

// A copy keeps the axis that was dense, so that its reads coalesce too.
Value as_blas_matrices(Value x) {
  const Sizes strides = access_of(x.node()).strides;
  const auto axes = [&](int first, int end) {
    return codegen::Axes{{x.shape().begin() + first, x.shape().begin() + end},
                         {strides.begin() + first, strides.begin() + end}};
  };
  const int rank = x.rank();
  if (codegen::cuda::blas_matrix(axes(0, rank - 2), axes(rank - 2, rank - 1), axes(rank - 1, rank))) return x;
  return strides[rank - 2] == 1 ? merged(transpose(dense(transpose(x, -2, -1)), -2, -1)) : dense(x);
}

std::optional<Value> gather_operands(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (!node.is<Matmul>() || !is_half(operands[0].dtype()) || operands[1].dtype() != operands[0].dtype() ||
      operands[0].extent(-2).range().max <= codegen::cuda::most_few_rows)
    return std::nullopt;
  const Value left = as_blas_matrices(operands[0]);
  const Value right = node.as<Matmul>()->packed ? operands[1] : as_blas_matrices(operands[1]);
  return builder.add_like(node, {left, right});
}

}  // namespace

std::optional<Graph> gather_matrices(const Graph& graph) { return rewrite(graph, gather_operands); }

}  // namespace wootz::passes::cuda
