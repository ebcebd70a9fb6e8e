#include <algorithm>

#include "compiler/codegen/window_text.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/contraction.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/access.hpp"
#include "compiler/ir/primitives/quantized_panels.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

// A block is never cut along its depth.
static_assert(1 + QuantizedPanels::longest_block / QuantizedPanels::quad <= kernels::block_depth);

namespace {

// Some targets hold each code in 16 bits.
constexpr int64_t most_code_bytes = 2;
constexpr int64_t line_bytes = 64;

// Whether QuantizedPixels can serve, and saves more rounding than its pass for each line of the window costs.
bool rounds_each_pixel_once(const QuantizedProduct& op, DType dtype, int64_t channels) {
  constexpr int64_t shortest_pass = 128;
  const Window& window = op.window;
  const auto leaves_no_gaps = [&](int axis) {
    return window.dilation[axis] == 1 && window.stride[axis] <= window.extent[axis];
  };
  return is_float(dtype) && channels % op.block == 0 && op.block % kernels::granule == 0 &&
         leaves_no_gaps(0) && leaves_no_gaps(1) && window.stride != window.extent &&
         (window.extent[0] == 1 || window.extent[1] * channels >= shortest_pass);
}

// These two define `left` and `shape`, and give the scratch memory that follows the KeptRows.
Size write_pixels(Writer& writer, const QuantizedProduct& op, const Shape& result, DType dtype,
                  int64_t channels, const Size& rows_per_task) {
  const auto [height, width] = op.window.extent;
  const auto [down, across] = op.window.stride;
  const Size line_slots = max(result[2] - 1, 0) * across + width;
  // A task's windows may go on into so many other lines, and images.
  const Size lines = min(ceil_divide(rows_per_task, max(result[2], 1)), max(result[0] * result[1] - 1, 0));
  const Size images = min(ceil_divide(lines, max(result[1], 1)), max(result[0] - 1, 0));
  const Size slots = rows_per_task * across + (lines + 1) * width +
                     (lines * (down - 1) + images * (height - down) + height - 1) * line_slots;
  writer.line("const QuantizedPixels<{}, {}, {}, {}> left(call, image, {});", type_name(dtype), channels,
              op.block, op.zero_point, writer.size(slots));
  writer.line("const Contraction shape = left.contraction({}, {}, {});", height, width,
              writer.size(line_slots));
  writer.kernel().header = "quantized_pixels.hpp";
  const int64_t pixel_bytes = channels / op.block * (QuantizedPanels::quad + op.block) * most_code_bytes;
  return rows_per_task * sizeof(int64_t) + kernels::granule + slots * (1 + pixel_bytes);
}

Size write_rows(Writer& writer, const QuantizedProduct& op, const QuantizedPanels& layout, DType dtype,
                const Size& rows_per_task) {
  const int64_t codes = layout.blocks() * layout.lines_per_block() * QuantizedPanels::quad;
  // An odd number of lines spreads a band's rows over the cache's sets.
  const int64_t row_bytes = (codes * most_code_bytes / line_bytes + 2) * line_bytes | line_bytes;
  // The zero point of given codes differs between checkpoints, and that of the kernel's own does not.
  const bool has_codes = dtype == DType::u8;
  const std::string zero_point = has_codes ? writer.argument(op.zero_point) : writer.size(op.zero_point);
  const std::string row = fmt::format("{}, {}, {}", layout.depth, op.block, has_codes ? 0 : op.zero_point);
  writer.line("const QuantizedRows<{}, {}> left(call, image, {}, u8({}));", type_name(dtype), row, row_bytes,
              has_codes ? zero_point : "0");
  writer.line("const Contraction shape{{.depth = CodeRow<{}>::depth, .zero_point = i32({})}};", row,
              zero_point);
  writer.kernel().header = "quantized_rows.hpp";
  return rows_per_task * row_bytes + kernels::tallest_tile * layout.depth * byte_size(dtype);
}

}  // namespace

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const QuantizedProduct& op) {
  constexpr int64_t cached_rows_bytes = 384 << 10;  // They share the second-level cache with the weights.
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const Node& image = graph[node.operands[0]];
  const int64_t channels = image.type.shape[3].value();
  const QuantizedPanels layout = panels_of(op, node.type.shape[3].value(), channels);
  const int64_t steps = layout.blocks() * layout.lines_per_block();
  const int64_t code_bytes = steps * QuantizedPanels::quad;
  const ContractionSizes sizes{op.groups, product(without_last(node.type.shape)), layout.columns, steps,
                               true};
  const Size rows_per_task = choose_rows_per_task(
      sizes, std::clamp<int64_t>(cached_rows_bytes / code_bytes, 2 * int64_t{kernels::tallest_tile},
                                 kernels::most_contraction_rows));

  const DType dtype = image.type.dtype;
  const int64_t group_channels = channels / op.groups;
  writer.line("const QuantizedImage<{}> image{{", type_name(dtype));
  writer.line(".data = {},", writer.start_of(node.operands[0]));
  writer.size_fields({{"images", node.type.shape[0]},
                      {"image_stride", access_of(image).strides[0]},
                      {"channels", group_channels},
                      {"rows_per_task", rows_per_task}});
  write_window_axes(writer, graph, id);
  writer.line("}};");
  const Size left_bytes =
      rounds_each_pixel_once(op, dtype, group_channels)
          ? write_pixels(writer, op, node.type.shape, dtype, group_channels, rows_per_task)
          : write_rows(writer, op, layout, dtype, rows_per_task);
  writer.kernel().scratch_bytes = bytes_of_sums(rows_per_task) + line_bytes + left_bytes;
  use_tile_loops(writer.kernel(), "CodeQuad");

  writer.line("const auto* const panels = reinterpret_cast<const CodeQuad*>({});",
              writer.start_of(node.operands[1]));
  writer.line("const auto right = [&](Index group) WOOTZ_INLINE_LAMBDA {{ return panels + group * {}; }};",
              layout.panels() * steps * panel_width);
  call_contract(writer, graph, fused, sizes, rows_per_task);
}

}  // namespace wootz::codegen::cpu
