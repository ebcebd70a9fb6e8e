// A product in cuBLASLt, which takes a batch of matrices of one dtype, with one dense axis and one stride
// each.

#include <algorithm>

#include "compiler/cuda/schedules/dense_product.hpp"
#include "compiler/cuda/schedules/epilogue_kernel.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

// Many of its algorithms give each matrix one step along an axis of the grid, which ends here.
constexpr int64_t largest_batch = 65535;
// Shorter matrices would leave most of its tiles empty.
constexpr int64_t fewest_batched_rows = 64;

std::optional<StridedAxis> as_one_axis(const Axes& axes, const Size& stride_if_single) {
  const std::vector<StridedAxis> merged = coalesce(axes.extents, axes.strides);
  if (merged.size() > 1) return std::nullopt;
  return merged.empty() ? StridedAxis{1, stride_if_single} : merged[0];
}

// Rows that one stride cannot walk may still be a batch of matrices.
Product with_one_row_axis(Product product) {
  Axes outer = coalesced(product.rows);
  if (outer.extents.size() <= 1 || ir::product(product.left_batch.extents) != 1) return product;
  product.rows = {{outer.extents.back()}, {outer.strides.back()}};
  outer.extents.pop_back();
  outer.strides.pop_back();
  product.left_batch = outer;
  return product;
}

// Whether lines along `dense` follow each other along `other` without overlap.
bool makes_lines(const StridedAxis& dense, const StridedAxis& other) {
  return dense.stride == 1 && always(less_equal(dense.extent, other.stride)) &&
         std::max(estimate(other.extent), estimate(other.stride)) <= INT32_MAX;
}

}  // namespace

bool write_blas_product(StepWriter& step, const Graph& graph, const fusion::Kernel& fused,
                        const Product& product, const RightLayout& right) {
  const std::vector<NodeId>& operands = graph[fused.shape.leader()].operands;
  const DType dtype = graph[operands[0]].type.dtype;
  if (graph[operands[1]].type.dtype != dtype) return false;
  if (product.batch_moves_columns && ir::product(product.left_batch.extents) != 1) return false;
  const Product batched = with_one_row_axis(product);
  const std::optional<StridedAxis> batch = as_one_axis(batched.left_batch, 0);
  const std::optional<StridedAxis> right_batch = as_one_axis(product.right_batch, 0);
  const std::optional<StridedAxis> rows = as_one_axis(batched.rows, ir::product(product.depth.extents));
  const std::optional<StridedAxis> depth = as_one_axis(product.depth, 1);
  if (!batch || !right_batch || !rows || !depth) return false;
  if (batch->extent.range().max > largest_batch || batch->stride.range().min < 0 ||
      right_batch->stride.range().min < 0 ||
      (batch->extent != 1 && estimate(rows->extent) < fewest_batched_rows))
    return false;
  const bool has_dense_rows = makes_lines(*depth, *rows);
  if (!has_dense_rows && !makes_lines(*rows, *depth)) return false;

  const auto matrix_of = [&](size_t operand, const Size& stride, const Size& batch_stride) {
    const NodeId id = operands[operand];
    return Matrix{source_of(graph, id), access_of(graph[id]).offset, stride, batch_stride};
  };
  // Its kernels for 16 bits are made for lines that start at multiples of 16 bytes.
  const auto is_aligned = [&](const Matrix& matrix) {
    return std::ranges::all_of(std::array{matrix.offset, matrix.stride, matrix.batch_stride},
                               [](const Size& step) { return exact_quotient(step, 8).has_value(); });
  };
  const Matrix left = matrix_of(0, has_dense_rows ? rows->stride : depth->stride, batch->stride);
  const Matrix weights = matrix_of(1, right.depth_stride, right_batch->stride);
  if (is_half(dtype) && !(is_aligned(left) && is_aligned(weights))) return false;

  const Sums sums = place_sums(step, graph, fused);
  Matmul matmul = {.dtype = dtype,
                   .batch = batch->extent,
                   .rows = rows->extent,
                   .depth = depth->extent,
                   .columns = product.columns,
                   .left = left,
                   .right = weights,
                   .result = sums.matrix};
  matmul.left.has_dense_columns = !has_dense_rows;
  matmul.result.batch_stride = matmul.rows * sums.matrix.stride;
  step.multiply(std::move(matmul));
  write_epilogue_kernel(step, graph, fused, sums);
  return true;
}

}  // namespace wootz::codegen::cuda
