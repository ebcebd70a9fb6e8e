#include <algorithm>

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

bool has_short_epilogue(const Graph& graph, const fusion::Kernel& fused) {
  return fused.members.size() <= 16 && std::ranges::none_of(fused.members, [&](NodeId id) {
           return is_costly(graph[id]) || graph[id].is<Gather>();
         });
}

void write_strip_form(Writer& writer, const Graph& graph, const fusion::Kernel& fused, int64_t strip) {
  constexpr int64_t most_taps = 7;  // Their weights share the registers with the sums.
  const Node& node = graph[fused.shape.leader()];
  const Conv& conv = *node.as<Conv>();
  const Window& window = conv.window;
  const bool runs_are_rows = window.extent[1] <= most_taps;
  const int64_t taps = runs_are_rows ? window.extent[1] : 1;
  const Size runs = Size(window.extent[0]) * (window.extent[1] / taps);
  const Size group_channels = floor_divide(graph[node.operands[0]].type.shape[3], conv.groups);
  const bool is_small = runs.value() <= 3 && taps <= 3 && group_channels == 1;
  writer.line("constexpr StripForm form{{");
  writer.line(".pixels = {}, .stride = {}, .dilation = {}, .taps = {}, .runs = {}, .runs_are_rows = {},",
              strip, window.stride[1], window.dilation[1], taps, runs, runs_are_rows);
  writer.line(".group_channels = {}, .group_filters = {}, .unrolls = {},", group_channels,
              floor_divide(node.type.shape[3], conv.groups), is_small && has_short_epilogue(graph, fused));
  writer.line("}};");
}

}  // namespace

void write_depthwise(Writer& writer, const Graph& graph, const fusion::Kernel& fused) {
  constexpr int64_t results_per_task = 8192;
  const Node& node = graph[fused.shape.leader()];
  const Node& image = graph[node.operands[0]];
  const Window& window = node.as<Conv>()->window;
  const Shape& shape = node.type.shape;
  const int64_t strip = choose_strip(shape[2]);
  const Size strips_per_task = ceil_divide(results_per_task, shape[3] * strip);
  const Size taps = Size(window.extent[0]) * window.extent[1];
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "depthwise.hpp";
  const Size strips = shape[0] * shape[1] * ceil_divide(shape[2], strip);
  const Size granules = ceil_divide(shape[3], kernels::granule);
  kernel.tasks = ceil_divide(strips, strips_per_task);
  // It waits for its loads and stores, and not for the multiplier.
  kernel.division = {strips * granules, min(strips, strips_per_task) * granules,
                     most_parts_for(strips * granules, product(shape) * (2 * taps + 16))};
  kernel.scratch_bytes = (shape[3] + kernels::granule) * sizeof(float) + taps * 2 * strip * sizeof(void*);
  if (image.type.dtype == DType::bf16) kernel.features = pair_features;
  if (byte_size(image.type.dtype) == 1) kernel.features = quad_features;

  write_strip_form(writer, graph, fused, strip);
  writer.line("const Depthwise shape{{");
  writer.line(".image = {},", writer.start_of(node.operands[0]));
  writer.line(".weights = {},", writer.start_of(node.operands[1]));
  writer.size_fields({{"images", shape[0]},
                      {"filters", shape[3]},
                      {"strips_per_task", strips_per_task},
                      {"image_stride", access_of(image).strides[0]}});
  write_window_axes(writer, graph, fused.shape.leader());
  writer.line("}};");
  write_epilogue_lambdas(writer, graph, fused);
  const std::string types = operand_types(graph, node);
  writer.line("DepthwiseTask<form{}>(call, shape).run(call.parts, task, prepare, epilogue);",
              types.empty() ? "" : ", " + types);
}

}  // namespace wootz::codegen::cpu
