#include "compiler/codegen/epilogue.hpp"
#include "compiler/codegen/product.hpp"
#include "compiler/codegen/window_text.hpp"
#include "compiler/cpu/kernels/tiling.hpp"
#include "compiler/cpu/schedules/schedules.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// As even as can be, and at most eight: enough independent sums to hide the latency of a multiply-add.
int64_t choose_strip(const Size& width) {
  constexpr int64_t longest = 8;
  if (!width.is_static() || width == 0) return longest - 1;
  return ceil_divide(width, ceil_divide(width, longest)).value();
}

}  // namespace

void write_depthwise(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int64_t results_per_task = 8192;
  constexpr int64_t most_taps = 7;  // Their weights share the registers with the sums.
  const Node& node = graph[fused.shape.leader()];
  const Node& image = graph[node.operands[0]];
  const Window& window = node.as<Conv>()->window;
  const Shape& shape = node.type.shape;
  const int64_t strip = choose_strip(shape[2]);
  const Size strips_per_task = ceil_divide(results_per_task, shape[3] * strip);
  const Size taps = Size(window.extent[0]) * window.extent[1];
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "depthwise.hpp";
  kernel.tasks = ceil_divide(shape[0] * shape[1] * ceil_divide(shape[2], strip), strips_per_task);
  kernel.most_parts = min(strips_per_task, 4);
  kernel.scratch_bytes = (shape[3] + kernels::granule) * sizeof(float) + taps * 2 * strip * sizeof(void*);

  writer.line("const Depthwise shape{{");
  writer.line(".image = {},", writer.start_of(node.operands[0]));
  writer.line(".weights = {},", writer.start_of(node.operands[1]));
  writer.size_fields({{"images", shape[0]},
                      {"channels", shape[3]},
                      {"strips_per_task", strips_per_task},
                      {"image_stride", access_of(image).strides[0]}});
  write_window_axes(writer, graph, fused.shape.leader());
  writer.line("}};");
  write_epilogue_lambdas(writer, graph, fused);
  const std::string types = operand_types(graph, node);
  writer.line("DepthwiseTask<{}, {}, {}, {}{}>(call, shape).run({{call.parts, task}}, prepare, epilogue);",
              strip, window.stride[1], window.dilation[1],
              window.extent[1] <= most_taps ? window.extent[1] : 1, types.empty() ? "" : ", " + types);
}

}  // namespace wootz::codegen::cpu
