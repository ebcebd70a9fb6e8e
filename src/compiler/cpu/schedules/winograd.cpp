#include "compiler/ir/primitives/winograd.hpp"
#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/window_text.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/contraction.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

void write_winograd(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  const Node& node = graph[fused.shape.leader()];
  const Conv& conv = *node.as<Conv>();
  const Node& image = graph[node.operands[0]];
  const Shape& shape = node.type.shape;
  const Size& channels = image.type.shape[3];
  const Size& depth = graph[node.operands[1]].type.shape[2];
  const int64_t points = winograd_points(conv.winograd) * winograd_points(conv.winograd);

  // As many as keep their points and sums in the second-level cache.
  const int64_t most_tiles = conv.winograd == 2 ? 54 : 18;
  const Size tiles = shape[0] * ceil_divide(shape[1], conv.winograd) * ceil_divide(shape[2], conv.winograd);
  const Size tiles_per_task = ceil_divide(max(tiles, 1), ceil_divide(max(tiles, 1), most_tiles));
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "winograd.hpp";
  kernel.tile_loops = {"f32"};
  kernel.scratch_bytes =
      (tiles_per_task * (kernels::winograd_channels + kernels::block_width) + 2 * kernels::granule) * points *
      sizeof(float);

  writer.line("const Winograd shape{{");
  writer.line(".image = {},", writer.start_of(node.operands[0]));
  writer.line(".weights = {},", writer.start_of(node.operands[1]));
  writer.size_fields({{"images", shape[0]},
                      {"channels", channels},
                      {"filters", shape[3]},
                      {"taps", depth == channels * points ? 0 : winograd_taps},
                      {"image_stride", access_of(image).strides[0]}});
  write_window_axes(writer, graph, fused.shape.leader());
  writer.line("}};");
  write_epilogue_lambdas(writer, graph, fused);
  write_grid(writer, {1, tiles, shape[3], points * channels}, tiles_per_task);
  writer.line("convolve_by_winograd<{}>(call, task, grid, shape, prepare, epilogue);", conv.winograd);
}

}  // namespace wootz::codegen::cpu
