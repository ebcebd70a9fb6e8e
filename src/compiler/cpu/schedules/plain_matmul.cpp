#include "compiler/codegen/product.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/contraction.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/access.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// Which of the register tile's loops multiply the operands, and as what elements.
struct PlainTile {
  std::string_view words;
  DType element;
};

// Narrow integers are summed in 32 bits, which wraps to the same result.
PlainTile choose_plain_tile(DType result, DType left, DType right) {
  if (left == DType::bf16 && right == DType::bf16) return {"Pair", DType::bf16};
  if (result == DType::f32) return {"f32", DType::f32};
  if (result == DType::f64) return {"WordOf<f64>", DType::f64};
  if (result == DType::i64) return {"WordOf<i64>", DType::i64};
  return byte_size(right) == 1 ? PlainTile{"ByteQuad", DType::i8} : PlainTile{"WordOf<i32>", DType::i32};
}

}  // namespace

void write_plain_matmul(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int64_t word_bytes = 4;
  const Node& node = graph[fused.shape.leader()];
  const Node& right = graph[node.operands[1]];
  const Product product = product_of(graph, fused.shape.leader());
  const PlainTile tile =
      choose_plain_tile(node.type.dtype, graph[node.operands[0]].type.dtype, right.type.dtype);
  const int64_t element_bytes = byte_size(tile.element);
  const Size& depth = product.depth.extents[0];
  const ContractionSizes sizes{ir::product(product.left_batch.extents), product.rows.extents[0],
                               product.columns * std::max<int64_t>(element_bytes / word_bytes, 1),
                               ceil_divide(depth, std::max<int64_t>(word_bytes / element_bytes, 1))};
  // Every task packs its own columns, so tasks are as tall as may be.
  const Size rows = max(sizes.rows, 1);
  const Size rows_per_task = ceil_divide(rows, ceil_divide(rows, kernels::most_contraction_rows));

  writer.line("const Contraction shape{{.depth = {{.run = {}, .step = 0}}}};", writer.size(sizes.steps));

  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "plain_matmul.hpp";
  use_tile_loops(kernel, tile.words);
  const Size block_steps =
      ceil_divide(min(sizes.steps, kernels::block_depth), kernels::granule) * kernels::granule;
  kernel.scratch_bytes =
      bytes_of_sums(rows_per_task) +
      (block_steps * kernels::block_width + kernels::tallest_tile * kernels::packed_row_words) * word_bytes;

  const Sizes strides = access_of(right).strides;
  writer.line("const PlainStrides strides{{");
  writer.size_fields(
      {{"depth", depth},
       {"left_step", product.depth.strides[0]},
       {"row_stride", strides.end()[-2]},
       {"column_stride", strides.back()},
       {"panel_stride", node.as<Matmul>()->packed ? strides.end()[-3] : strides.back() * panel_width}});
  writer.line("}};");
  write_operand_lambdas(writer, node, product);
  write_contraction_epilogue(writer, graph, fused, sizes);
  // A region's columns must start a panel of the operand.
  write_grid(writer, sizes, rows_per_task, element_bytes > word_bytes);
  writer.line("contract_plain<{}, {}, {}>(call, task, grid, shape, left, right, prepare, epilogue, strides);",
              tile.words, type_name(tile.element), type_name(node.type.dtype));
}

}  // namespace wootz::codegen::cpu
