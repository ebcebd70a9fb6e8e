#include <algorithm>
#include <utility>

#include "compiler/cuda/schedules/dense_product.hpp"
#include "compiler/cuda/schedules/schedules.hpp"
#include "compiler/ir/pairs.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

namespace {

// A batch that has one right operand is only more rows.
Product with_most_rows(Product product) {
  const auto moves = [](const Size& stride) { return stride != 0; };
  if (product.batch_moves_columns || std::ranges::any_of(coalesced(product.right_batch).strides, moves))
    return product;
  const auto [extents, strides] = std::exchange(product.left_batch, {});
  product.rows.extents.insert(product.rows.extents.begin(), extents.begin(), extents.end());
  product.rows.strides.insert(product.rows.strides.begin(), strides.begin(), strides.end());
  product.right_batch = {};
  return product;
}

// Whether the right operand is whole matrices of a Constant that the step reads in no other way.
bool is_weight(const Graph& graph, const fusion::Kernel& fused, const Product& product,
               const Size& matrix_elements) {
  const NodeId right = graph[fused.shape.leader()].operands[1];
  const NodeId source = source_of(graph, right);
  if (!graph[source].is<Constant>() || !matrix_elements.is_static() || matrix_elements == 0) return false;
  Sizes steps = coalesced(product.right_batch).strides;
  steps.push_back(access_of(graph[right]).offset);
  steps.push_back(ir::product(graph[source].type.shape));
  return count_reads(graph, fused, source) == 1 && std::ranges::all_of(steps, [&](const Size& step) {
           return exact_quotient(step, matrix_elements).has_value();
         });
}

}  // namespace

ptrdiff_t count_reads(const Graph& graph, const fusion::Kernel& fused, NodeId memory) {
  ptrdiff_t reads = 0;
  for (const NodeId member : fused.members)
    reads +=
        std::ranges::count(graph[member].operands, memory, [&](NodeId id) { return source_of(graph, id); });
  return reads;
}

void write_contraction(StepWriter& step, const Graph& graph, const fusion::Kernel& fused) {
  if (const auto* conv = graph[fused.shape.leader()].as<Conv>(); conv != nullptr && !conv->packed)
    return write_depthwise(step, graph, fused);
  if (graph[fused.shape.leader()].type.dtype != DType::f32) return write_plain_matmul(step, graph, fused);
  const Product product = with_most_rows(product_of(graph, fused.shape.leader()));

  const NodeId right = graph[fused.shape.leader()].operands[1];
  const auto write_unpacked = [&](const RightLayout& layout) {
    if (has_few_rows(product) || !write_blas_product(step, graph, fused, product, layout))
      write_product_kernel(step, graph, fused, product, layout);
  };
  if (const auto* matmul = graph[fused.shape.leader()].as<ir::Matmul>();
      matmul != nullptr && !matmul->packed) {
    const Sizes strides = access_of(graph[right]).strides;
    return write_unpacked(
        {.depth_stride = strides.end()[-2], .column_stride = strides.back(), .is_padded = false});
  }

  const Size panels = ceil_divide(product.columns, panel_width);
  const Size depth = ir::product(product.depth.extents);
  const DType dtype = graph[right].type.dtype;
  const bool paired = is_paired(graph[fused.shape.leader()]);
  if (!is_float(dtype) || !is_weight(graph, fused, product, panels * depth * panel_width))
    return write_product_kernel(
        step, graph, fused, product,
        {.depth_stride = panel_width, .panel_stride = depth * panel_width, .is_paired = paired});

  // Kernels read a float weight as cuBLASLt must, so that the GPU holds it once however it is used.
  if (paired || (panels != 1 && depth != 1))
    step.read_without_panels(
        {source_of(graph, right), panels.value(), depth.value(), is_half(dtype), paired});
  write_unpacked({.depth_stride = panels * panel_width});
}

}  // namespace wootz::codegen::cuda
