#include <algorithm>

#include "codegen/cpu/schedules.hpp"
#include "codegen/epilogue.hpp"
#include "codegen/product.hpp"
#include "kernels/cpu/tiling.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

static_assert(kernels::panel_width == panel_width);

// `base`, moved to a position along some axes.
std::string moved(Writer& writer, std::string base, const std::string& position, const Axes& axes) {
  const Axes merged = coalesced(axes);
  return writer.address(std::move(base), 0, coordinates_of(writer, position, merged.extents), merged.strides);
}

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

void write_packed(Writer& writer, const Graph& graph, const Kernel& fused, const Product& product) {
  const Node& node = graph[fused.shape.contraction()];
  const Size batch = ir::product(product.left_batch.extents);
  const Size rows = ir::product(product.rows.extents);
  const Size depth = ir::product(product.depth.extents);
  const Size column_blocks = ceil_divide(product.columns, kernels::block_width);
  const Size rows_per_task = choose_rows_per_task(rows, batch * column_blocks, depth * product.columns);
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "contraction.hpp";
  kernel.tasks = batch * ceil_divide(rows, rows_per_task) * column_blocks;
  kernel.scratch_bytes = rows_per_task * kernels::block_width * sizeof(float);
  kernel.flops = batch * rows * depth * product.columns * 2;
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

// As even as can be, and at most eight: enough independent sums to hide the latency of a multiply-add.
int64_t choose_strip(const Size& width) {
  constexpr int64_t longest = 8;
  if (!width.is_static() || width == 0) return longest - 1;
  return ceil_divide(width, ceil_divide(width, longest)).value();
}

void write_depthwise(Writer& writer, const Graph& graph, const Kernel& fused, const Product& product) {
  constexpr int64_t results_per_task = 8192;
  constexpr int64_t most_taps = 7;  // Their weights share the registers with the sums.
  const Node& node = graph[fused.shape.contraction()];
  const Window& window = node.as<Conv>()->window;
  const Shape& shape = node.type.shape;
  // The offsets of a strip's pixels must not overflow, even of those that do not exist.
  const int64_t strip = window.stride[1] <= INT32_MAX ? choose_strip(shape[2]) : 1;
  const Size strips_per_task = ceil_divide(results_per_task, shape[3] * strip);
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "depthwise.hpp";
  kernel.tasks = ceil_divide(shape[0] * shape[1] * ceil_divide(shape[2], strip), strips_per_task);
  kernel.most_parts = min(strips_per_task, 4);
  kernel.flops = ir::product(shape) * ir::product(product.depth.extents) * 2;

  writer.line("const Depthwise shape{{");
  writer.size_fields({{"lines", shape[0] * shape[1]},
                      {"width", shape[2]},
                      {"channels", shape[3]},
                      {"strips_per_task", strips_per_task},
                      {"window_rows", window.extent[0]},
                      {"window_columns", window.extent[1]},
                      {"row_stride", product.depth.strides[0]},
                      {"pixel_stride", access_of(graph[node.operands[0]]).strides[2]}});
  writer.line("}};");
  const Axes lines = {{shape[0], shape[1]}, {product.rows.strides[0], product.rows.strides[1]}};
  writer.line("const auto window = [&](Index line) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              moved(writer, writer.start_of(node.operands[0]), "line", lines));
  writer.line(
      "const auto epilogue = [&](Index row, Index column, Vec<f32> sums, auto n) WOOTZ_INLINE_LAMBDA {{");
  write_epilogue(writer, graph, fused);
  writer.line("}};");
  writer.line("DepthwiseStrip<{}, {}, {}, {}>::convolve({{call.parts, task}}, shape, window, {}, epilogue);",
              strip, window.stride[1], window.dilation[1],
              window.extent[1] <= most_taps ? window.extent[1] : 1, writer.start_of(node.operands[1]));
}

}  // namespace

void write_contraction(Writer& writer, const Graph& graph, const Kernel& kernel) {
  const Product product = product_of(graph, kernel.shape.contraction());
  if (product.is_depthwise) {
    write_depthwise(writer, graph, kernel, product);
  } else {
    write_packed(writer, graph, kernel, product);
  }
}

}  // namespace wootz::codegen::cpu
