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

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const QuantizedProduct& op) {
  constexpr int64_t line_bytes = 64;
  constexpr int64_t cached_rows_bytes = 384 << 10;  // They share the second-level cache with the weights.
  const NodeId id = fused.shape.leader();
  const Node& node = graph[id];
  const Node& image = graph[node.operands[0]];
  const int64_t channels = image.type.shape[3].value();
  const QuantizedPanels layout = panels_of(op, node.type.shape[3].value(), channels);
  const int64_t steps = layout.blocks() * layout.lines_per_block();
  const int64_t code_bytes = steps * QuantizedPanels::quad;
  // Some targets hold each code in 16 bits. An odd number of lines spreads a band's rows over the cache's
  // sets.
  const int64_t row_bytes = (2 * code_bytes / line_bytes + 2) * line_bytes | line_bytes;
  const ContractionSizes sizes{op.groups, product(without_last(node.type.shape)), layout.columns, steps,
                               true};
  const Size rows_per_task = choose_rows_per_task(
      sizes, std::clamp<int64_t>(cached_rows_bytes / code_bytes, 2 * int64_t{kernels::tallest_tile},
                                 kernels::most_contraction_rows));

  // The zero point of given codes differs between checkpoints, and that of the kernel's own does not.
  const bool has_codes = image.type.dtype == DType::u8;
  const std::string zero_point = has_codes ? writer.argument(op.zero_point) : writer.size(op.zero_point);
  const std::string row = fmt::format("{}, {}, {}", layout.depth, op.block, has_codes ? 0 : op.zero_point);

  open_contraction(writer, sizes, rows_per_task);
  writer.line(".depth = CodeRow<{}>::depth, .zero_point = i32({}),", row, zero_point);
  writer.line("}};");

  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "quantized_rows.hpp";
  use_tile_loops(kernel, "CodeQuad");
  kernel.scratch_bytes = kernel.scratch_bytes + line_bytes + rows_per_task * row_bytes +
                         kernels::tallest_tile * layout.depth * byte_size(image.type.dtype);

  const std::string_view element = type_name(image.type.dtype);
  writer.line("const QuantizedImage<{}> image{{", element);
  writer.line(".data = {},", writer.start_of(node.operands[0]));
  writer.size_fields({{"image_stride", access_of(image).strides[0]},
                      {"channels", channels / op.groups},
                      {"rows_per_task", rows_per_task},
                      {"row_bytes", row_bytes}});
  if (has_codes) writer.line(".padding = u8({}),", zero_point);
  write_window_axes(writer, graph, id);
  writer.line("}};");
  writer.line("const QuantizedRows<{}, {}> left(call, image);", element, row);
  writer.line("const auto* const panels = reinterpret_cast<const CodeQuad*>({});",
              writer.start_of(node.operands[1]));
  writer.line("const auto right = [&](Index group) WOOTZ_INLINE_LAMBDA {{ return panels + group * {}; }};",
              layout.panels() * steps * panel_width);
  call_contract(writer, graph, fused, sizes, rows_per_task);
}

}  // namespace wootz::codegen::cpu
