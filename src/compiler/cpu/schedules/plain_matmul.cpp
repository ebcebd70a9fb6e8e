#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

void write_plain_matmul(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int64_t rows_per_block = 64;
  constexpr int64_t multiplications_per_task = 1 << 16;
  const Node& node = graph[fused.shape.leader()];
  const Product product = product_of(graph, fused.shape.leader());
  const Size& rows = product.rows.extents[0];
  const Size& depth = product.depth.extents[0];
  const Shape blocks = {ir::product(product.left_batch.extents), ceil_divide(rows, rows_per_block),
                        ceil_divide(product.columns, panel_width)};
  const Size blocks_per_task =
      ceil_divide(multiplications_per_task, max(min(rows, rows_per_block) * depth, 1) * panel_width);
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "plain_matmul.hpp";
  kernel.tasks = ceil_divide(ir::product(blocks), blocks_per_task);

  std::vector<std::string> extents;
  for (const Size& extent : blocks) extents.push_back(writer.size(extent));
  writer.line("for_each_row({{{}}}, {}, task, [&](const auto& i) WOOTZ_INLINE_LAMBDA {{", joined(extents),
              writer.size(blocks_per_task));
  writer.line("const Index top = i[1] * {};", rows_per_block);
  writer.line("const Index first_column = i[2] * panel_width;");
  const std::string height = writer.size(rows);
  const std::string length = writer.size(depth);
  const std::string left = moved(writer, writer.start_of(node.operands[0]), "i[0]", product.left_batch);
  writer.line("const auto left = [&](Index row) WOOTZ_INLINE_LAMBDA {{ return {}; }};",
              moved(writer, left, "row", product.rows));
  writer.line("const auto* const panel = {} + first_column * {};",
              moved(writer, writer.start_of(node.operands[1]), "i[0]", product.right_batch), length);
  writer.line("const Index columns = least(panel_width, {} - first_column);", writer.size(product.columns));
  writer.line("const auto epilogue = [&](Index row, Index column, auto sums, auto n) WOOTZ_INLINE_LAMBDA {{");
  writer.line("row += i[0] * {};", height);
  writer.line("column += first_column;");
  write_epilogue(writer, graph, fused);
  writer.line("}};");
  writer.line("multiply_panel(top, least(top + {}, {}), {}, {}, panel, columns, left, epilogue);",
              rows_per_block, height, length, writer.size(product.depth.strides[0]));
  writer.line("}});");
}

}  // namespace wootz::codegen::cpu
