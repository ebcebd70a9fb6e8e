#include <algorithm>

#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/window_text.hpp"
#include "compiler/cuda/schedules/dense_product.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

void write_depthwise(StepWriter& step, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int block_threads = 128;
  constexpr int64_t enough_threads = 1 << 15;
  const Node& node = graph[fused.shape.leader()];
  const Shape& shape = node.type.shape;
  const Access image = access_of(graph[node.operands[0]]);
  const bool has_vectors = is_aligned(image.offset, image.strides, 3, 4) && exact_quotient(shape[3], 4) &&
                           exact_quotient(access_of(graph[node.operands[1]]).offset, 4);
  const int lanes = has_vectors ? 4 : 1;
  const auto threads_for = [&](int pixels) {
    return shape[0] * shape[1] * ceil_divide(shape[2], pixels) * floor_divide(shape[3], lanes);
  };
  int pixels = 4;
  while (pixels > 1 && (estimate(threads_for(pixels)) < enough_threads || estimate(shape[2]) < pixels))
    pixels /= 2;

  Writer writer = step.new_kernel();
  writer.line("const Depthwise shape{{");
  writer.size_fields({{"images", shape[0]}, {"channels", shape[3]}, {"image_stride", image.strides[0]}});
  write_window_axes(writer, graph, fused.shape.leader());
  writer.line("}};");
  writer.line("const auto epilogue = [&](Index row, Index column, auto sums, auto n) {{");
  write_epilogue(writer, graph, fused, lanes);
  writer.line("}};");
  writer.line("convolve_depthwise<{}, {}>(shape, {}, {}, epilogue);", pixels, lanes,
              writer.start_of(node.operands[0]), writer.start_of(node.operands[1]));
  step.launch(std::move(writer), "depthwise.hpp",
              {ceil_divide(threads_for(pixels), block_threads), block_threads});
}

}  // namespace wootz::codegen::cuda
