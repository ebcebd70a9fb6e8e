#include "compiler/codegen/epilogue.hpp"
#include "compiler/cuda/schedules/dense_product.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

// A thread takes one element of the result.
void write_plain_matmul(StepWriter& step, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int block_threads = 256;
  const Node& node = graph[fused.shape.leader()];
  const Product product = product_of(graph, fused.shape.leader());
  const Size& rows = product.rows.extents[0];
  const Shape shape = {ir::product(product.left_batch.extents), rows, product.columns};

  Writer writer = step.new_kernel();
  std::vector<std::string> extents;
  for (const Size& extent : shape) extents.push_back(writer.size(extent));
  const std::string depth = writer.size(product.depth.extents[0]);
  writer.line("for_each_vector<All<1>>({{{}}}, [&](const auto& i, auto n) {{", joined(extents));
  writer.line("const Index row = i[0] * {} + i[1];", extents[1]);
  writer.line("const Index column = i[2];");
  const std::string left = moved(writer, writer.start_of(node.operands[0]), "i[0]", product.left_batch);
  writer.line("const auto* const left = {};", moved(writer, left, "i[1]", product.rows));
  writer.line("const auto* const right = {0} + column / {1} * {1} * {2} + column % {1};",
              moved(writer, writer.start_of(node.operands[1]), "i[0]", product.right_batch), panel_width,
              depth);
  writer.line("Vec<{}, 1> sums{{}};", type_name(node.type.dtype));
  writer.line("for (Index k = 0; k < {}; ++k) {{", depth);
  writer.line(
      "sums = add(sums, mul(convert<{0}>(splat(left[k * {1}])), convert<{0}>(splat(right[k * {2}]))));",
      type_name(node.type.dtype), writer.size(product.depth.strides[0]), panel_width);
  writer.line("}}");
  write_epilogue(writer, graph, fused);
  writer.line("}});");
  step.launch(std::move(writer), "loops.hpp",
              {ceil_divide(ir::product(shape), block_threads), block_threads});
}

}  // namespace wootz::codegen::cuda
