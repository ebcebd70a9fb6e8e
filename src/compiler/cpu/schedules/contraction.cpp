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

// Storing a result takes about as long as so many steps of depth.
constexpr int64_t steps_in_an_epilogue = 16;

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

// Tall blocks read the weights fewer times. Short ones make more tasks, and cost nothing if the weights stay
// in cache, so long as a task takes much longer than starting it.
Size choose_rows_per_task(const ContractionSizes& sizes, int64_t tallest) {
  constexpr int64_t shortest = 48;
  constexpr int64_t enough_tasks = 8;
  constexpr int64_t cached_weights = 128 << 10;
  constexpr int64_t worthwhile_steps = 16384;  // For all the rows of a task.
  const Size rows = max(sizes.rows, 1);
  const Size other_blocks = max(sizes.batch * ceil_divide(sizes.columns, kernels::block_width), 1);
  if (estimate(sizes.steps * sizes.columns) <= cached_weights) {
    const int64_t worthwhile = worthwhile_steps / (estimate(sizes.steps) + steps_in_an_epilogue);
    const Size to_steal = floor_divide(rows * other_blocks, 2 * enough_tasks);
    return ceil_divide(rows, ceil_divide(rows, min(max(min(to_steal, worthwhile), shortest), tallest)));
  }
  const Size for_threads = min(floor_divide(sizes.rows, shortest), ceil_divide(enough_tasks, other_blocks));
  return ceil_divide(rows, max(max(ceil_divide(sizes.rows, tallest), for_threads), 1));
}

void write_grid(Writer& writer, const ContractionSizes& sizes, const Size& rows_per_task, bool keeps_blocks) {
  GeneratedKernel& kernel = writer.kernel();
  // Checks must fail in one order.
  const int64_t unit_panels = keeps_blocks || !kernel.checks.empty() ? kernels::block_panels : 1;
  const Size across = ceil_divide(sizes.columns, unit_panels * panel_width);
  const Size units = sizes.batch * sizes.rows * across;
  // Fewer rows take as long as a band, waiting for the weights.
  const Size results = sizes.batch * max(sizes.rows, kernels::tallest_tile) * sizes.columns;
  kernel.tasks =
      sizes.batch * ceil_divide(sizes.rows, rows_per_task) * ceil_divide(sizes.columns, kernels::block_width);
  kernel.division = {units, rows_per_task * min(across, kernels::block_panels / unit_panels),
                     most_parts_for(units, results * (sizes.steps + steps_in_an_epilogue))};

  writer.line("const Grid grid{{");
  writer.size_fields({{"batch", sizes.batch},
                      {"rows", sizes.rows},
                      {"columns", sizes.columns},
                      {"rows_per_task", rows_per_task},
                      {"unit_panels", unit_panels}});
  writer.line("}};");
}

Size bytes_of_sums(const Size& rows_per_task) { return rows_per_task * kernels::block_width * sizeof(float); }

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
                                const ContractionSizes& sizes) {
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
}

void call_contract(Writer& writer, const Graph& graph, const fusion::Kernel& fused,
                   const ContractionSizes& sizes, const Size& rows_per_task) {
  write_contraction_epilogue(writer, graph, fused, sizes);
  write_grid(writer, sizes, rows_per_task);
  writer.line("contract(call, task, grid, shape, left, right, prepare, epilogue);");
}

void write_contraction(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const Product product = product_of(graph, fused.shape.leader());
  const bool paired = is_paired(node);
  const Axes depth = paired ? in_pairs(product.depth) : product.depth;
  const ContractionSizes sizes{ir::product(product.left_batch.extents), ir::product(product.rows.extents),
                               product.columns, ir::product(depth.extents), product.batch_moves_columns};
  const Size rows_per_task = choose_rows_per_task(sizes, kernels::most_contraction_rows);

  writer.line("const Contraction shape{{");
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
  kernel.scratch_bytes = bytes_of_sums(rows_per_task);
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
