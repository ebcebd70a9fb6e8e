#include <algorithm>

#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

static_assert(kernels::panel_width == panel_width);

// Tall blocks read the weights fewer times. Short ones make more tasks, and cost nothing if the weights stay
// in cache.
Size choose_rows_per_task(const Size& rows, const Size& other_blocks, const Size& weights) {
  constexpr int64_t tallest = 264;
  constexpr int64_t shortest = 48;
  constexpr int64_t enough_tasks = 8;
  constexpr int64_t cached_weights = 128 << 10;
  if (estimate(weights) <= cached_weights)
    return ceil_divide(max(rows, 1), ceil_divide(max(rows, 1), shortest));
  const Size for_threads = min(floor_divide(rows, shortest), ceil_divide(enough_tasks, max(other_blocks, 1)));
  return ceil_divide(max(rows, 1), max(max(ceil_divide(rows, tallest), for_threads), 1));
}

// See contract() in compiler/cpu/kernels/contraction.hpp.
Size scratch_floats(const Size& rows_per_task, DType left, DType right) {
  const int64_t panels = is_half(right) ? kernels::block_panels : 0;
  const int64_t rows = is_half(left) ? kernels::tallest_tile : 0;
  return rows_per_task * kernels::block_width + panels * kernels::widened_panel_stride +
         rows * kernels::widened_row_stride;
}

}  // namespace

void write_contraction(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const Product product = product_of(graph, fused.shape.leader());
  const Size batch = ir::product(product.left_batch.extents);
  const Size rows = ir::product(product.rows.extents);
  const Size depth = ir::product(product.depth.extents);
  const Size column_blocks = ceil_divide(product.columns, kernels::block_width);
  const Size rows_per_task = choose_rows_per_task(rows, batch * column_blocks, depth * product.columns);
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "contraction.hpp";
  kernel.tasks = batch * ceil_divide(rows, rows_per_task) * column_blocks;
  kernel.panel_dtype = graph[node.operands[1]].type.dtype;
  kernel.scratch_bytes =
      scratch_floats(rows_per_task, graph[node.operands[0]].type.dtype, kernel.panel_dtype) * sizeof(float);
  constexpr int64_t shortest_part = 12;
  const Size most_row_parts = max(floor_divide(rows_per_task, shortest_part), 1);
  const Size width = min(product.columns, kernels::block_width);
  kernel.most_parts = most_row_parts * ceil_divide(width, panel_width);
  // Fewer rows take as long as a band, waiting for the weights.
  limit_parts(kernel, max(rows_per_task, 6) * width * depth);

  std::vector<StridedAxis> stretches = coalesce(product.depth.extents, product.depth.strides);
  stretches.insert(stretches.begin(), 3 - stretches.size(), {1, 0});
  writer.line("const Contraction shape{{");
  writer.size_fields({{"rows", rows},
                      {"columns", product.columns},
                      {"rows_per_task", rows_per_task},
                      {"most_row_parts", most_row_parts}});
  writer.line(".depth = {{");
  writer.size_fields({{"run", stretches[2].extent},
                      {"step", stretches[2].stride},
                      {"taps", stretches[1].extent},
                      {"tap_stride", stretches[1].stride}});
  writer.line("}},");
  writer.size_fields({{"passes", stretches[0].extent}, {"pass_stride", stretches[0].stride}});
  writer.line("}};");
  const std::string left = moved(writer, writer.start_of(node.operands[0]), "batch", product.left_batch);
  writer.line("const auto left = [&](Index batch, Index row) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              moved(writer, left, "row", product.rows));
  writer.line("const auto right = [&](Index batch) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              moved(writer, writer.start_of(node.operands[1]), "batch", product.right_batch));
  const auto open_lambda = [&](std::string_view name, std::string_view more_parameters) {
    writer.line("const auto {} = [&](Index batch, Index row, Index column{}) WOOTZ_INLINE_LAMBDA {{", name,
                more_parameters);
    if (batch == 1) return;
    writer.line("{} += batch * {};", product.batch_moves_columns ? "column" : "row",
                writer.size(product.batch_moves_columns ? product.columns : rows));
  };
  open_lambda("prepare", "");
  write_epilogue_prefetch(writer, graph, fused);
  writer.line("}};");
  open_lambda("epilogue", ", Vec<f32> sums, auto n");
  write_epilogue(writer, graph, fused);
  writer.line("}};");
  if (!kernel.checks.empty())
    kernel.most_parts = min(kernel.most_parts, most_row_parts);  // To fail in one order.
  writer.line("contract(call, task, shape, left, right, prepare, epilogue);");
}

}  // namespace wootz::codegen::cpu
