#include "compiler/cpu/schedules/contraction.hpp"

#include <algorithm>

#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/pairs.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

static_assert(kernels::panel_width == panel_width);

// See contract() in compiler/cpu/kernels/contraction.hpp.
int64_t widened_floats(DType left, DType right) {
  const int64_t panels = right != DType::f32 ? kernels::block_panels : 0;
  const int64_t rows = left != DType::f32 ? kernels::tallest_tile : 0;
  return panels * kernels::widened_panel_stride + rows * kernels::widened_row_stride;
}

// The same depth, counted in pairs. Its last axis is dense and of even length.
Axes in_pairs(Axes depth) {
  depth.extents.back() = floor_divide(depth.extents.back(), 2);
  for (size_t axis = 0; axis + 1 < depth.strides.size(); ++axis)
    depth.strides[axis] = floor_divide(depth.strides[axis], 2);
  return depth;
}

}  // namespace

Size most_row_parts(const Size& rows_per_task) {
  constexpr int64_t shortest_part = 12;
  return max(floor_divide(rows_per_task, shortest_part), 1);
}

// Tall blocks read the weights fewer times. Short ones make more tasks, and cost nothing if the weights stay
// in cache.
Size choose_rows_per_task(const ContractionSizes& sizes, int64_t tallest) {
  constexpr int64_t shortest = 48;
  constexpr int64_t enough_tasks = 8;
  constexpr int64_t cached_weights = 128 << 10;
  const Size rows = max(sizes.rows, 1);
  if (estimate(sizes.steps * sizes.columns) <= cached_weights)
    return ceil_divide(rows, ceil_divide(rows, std::min(shortest, tallest)));
  const Size other_blocks = sizes.batch * ceil_divide(sizes.columns, kernels::block_width);
  const Size for_threads =
      min(floor_divide(sizes.rows, shortest), ceil_divide(enough_tasks, max(other_blocks, 1)));
  return ceil_divide(rows, max(max(ceil_divide(sizes.rows, tallest), for_threads), 1));
}

void open_contraction(Writer& writer, const ContractionSizes& sizes, const Size& rows_per_task) {
  GeneratedKernel& kernel = writer.kernel();
  kernel.tasks =
      sizes.batch * ceil_divide(sizes.rows, rows_per_task) * ceil_divide(sizes.columns, kernels::block_width);
  kernel.scratch_bytes = rows_per_task * kernels::block_width * sizeof(float);
  const Size width = min(sizes.columns, kernels::block_width);
  kernel.most_parts = most_row_parts(rows_per_task) * ceil_divide(width, panel_width);
  // Fewer rows take as long as a band, waiting for the weights.
  limit_parts(kernel, max(rows_per_task, 6) * width * sizes.steps);

  writer.line("const Contraction shape{{");
  writer.size_fields({{"rows", sizes.rows},
                      {"columns", sizes.columns},
                      {"rows_per_task", rows_per_task},
                      {"most_row_parts", most_row_parts(rows_per_task)}});
}

void use_tile_loops(GeneratedKernel& kernel, std::string_view panels) {
  kernel.tile_loops = {panels};
  if (panels == "Pair") kernel.features = pair_features;
  if (panels.ends_with("Quad")) kernel.features = quad_features | runtime::Features{runtime::Feature::i8mm};
}

void write_operand_lambdas(Writer& writer, const Node& node, const Product& product) {
  const auto returned = [&](const std::string& address) {
    return is_paired(node) ? fmt::format("as_pairs({})", address) : address;
  };
  const std::string left = moved(writer, writer.start_of(node.operands[0]), "batch", product.left_batch);
  writer.line("const auto left = [&](Index batch, Index row) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              returned(moved(writer, left, "row", product.rows)));
  writer.line("const auto right = [&](Index batch) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              returned(moved(writer, writer.start_of(node.operands[1]), "batch", product.right_batch)));
}

void write_contraction_epilogue(Writer& writer, const Graph& graph, const fusion::Kernel& fused,
                                const ContractionSizes& sizes, const Size& rows_per_task) {
  const auto open_lambda = [&](std::string_view name, std::string_view more_parameters) {
    writer.line("const auto {} = [&](Index batch, Index row, Index column{}) WOOTZ_INLINE_LAMBDA {{", name,
                more_parameters);
    if (sizes.batch == 1) return;
    writer.line("{} += batch * {};", sizes.batch_moves_columns ? "column" : "row",
                writer.size(sizes.batch_moves_columns ? sizes.columns : sizes.rows));
  };
  open_lambda("prepare", "");
  write_epilogue_prefetch(writer, graph, fused);
  writer.line("}};");
  open_lambda("epilogue",
              fmt::format(", Vec<{}> sums, auto n", type_name(graph[fused.shape.leader()].type.dtype)));
  write_epilogue(writer, graph, fused);
  writer.line("}};");
  GeneratedKernel& kernel = writer.kernel();
  if (!kernel.checks.empty())
    kernel.most_parts = min(kernel.most_parts, most_row_parts(rows_per_task));  // To fail in one order.
}

void call_contract(Writer& writer, const Graph& graph, const fusion::Kernel& fused,
                   const ContractionSizes& sizes, const Size& rows_per_task) {
  write_contraction_epilogue(writer, graph, fused, sizes, rows_per_task);
  writer.line("contract(call, task, shape, left, right, prepare, epilogue);");
}

void write_contraction(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const Product product = product_of(graph, fused.shape.leader());
  const bool paired = is_paired(node);
  const Axes depth = paired ? in_pairs(product.depth) : product.depth;
  const ContractionSizes sizes{ir::product(product.left_batch.extents), ir::product(product.rows.extents),
                               product.columns, ir::product(depth.extents), product.batch_moves_columns};
  const Size rows_per_task = choose_rows_per_task(sizes, kernels::most_contraction_rows);

  open_contraction(writer, sizes, rows_per_task);
  std::vector<StridedAxis> stretches = coalesce(depth.extents, depth.strides);
  stretches.insert(stretches.begin(), 3 - stretches.size(), {1, 0});
  writer.line(".depth = {{");
  writer.size_fields({{"run", stretches[2].extent},
                      {"step", stretches[2].stride},
                      {"taps", stretches[1].extent},
                      {"tap_stride", stretches[1].stride}});
  writer.line("}},");
  writer.size_fields({{"passes", stretches[0].extent}, {"pass_stride", stretches[0].stride}});
  writer.line("}};");

  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "contraction.hpp";
  if (paired) {
    use_tile_loops(kernel, "Pair");
  } else {
    const DType right = graph[node.operands[1]].type.dtype;
    kernel.tile_loops = {"f32", type_name(right)};
    kernel.scratch_bytes =
        kernel.scratch_bytes + widened_floats(graph[node.operands[0]].type.dtype, right) * sizeof(float);
  }

  write_operand_lambdas(writer, node, product);
  call_contract(writer, graph, fused, sizes, rows_per_task);
}

}  // namespace wootz::codegen::cpu
