#include "compiler/cpu/generate.hpp"

#include <algorithm>

#include "compiler/codegen/naming.hpp"
#include "compiler/cpu/schedules/loop.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/loop.hpp"
#include "compiler/ops/control_flow.hpp"

namespace wootz::codegen::cpu {

using namespace ops;

namespace {

// The same for every model, so it is compiled once on a machine.
constexpr std::string_view tile_unit = R"(#include "compiler/cpu/kernels/tile_loops.hpp"

const wootz::kernels::TileLoops wootz::kernels::tile_loops = all_tile_loops();
)";

// See runtime::Step::body.
void list_loop_arguments(const Graph& graph, NodeId id, GeneratedKernel& kernel) {
  for (const NodeId operand : graph[id].operands) {
    kernel.buffers.push_back(source_of(graph, operand));
    const Shape& shape = graph[operand].type.shape;
    kernel.sizes.insert(kernel.sizes.end(), shape.begin(), shape.end());
  }
  kernel.buffers.push_back(id);
  const std::vector<Size> offsets = carried_offsets(*graph[id].as<Loop>());
  kernel.sizes.insert(kernel.sizes.end(), offsets.begin(), offsets.end() - 1);
}

std::string declarations_of(Writer& writer) {
  std::string text;
  size_t index = 0;
  for (const Writer::Pointer& pointer : writer.pointers())
    text += fmt::format("  auto* const {} = buffer<{}>(call, {});\n", pointer.name, pointer.element, index++);
  for (size_t i = 0; i < writer.kernel().sizes.size(); ++i)
    text += fmt::format("  const Index size{0} = call.sizes[{0}];\n", i);
  for (const size_t i : writer.divisors()) text += fmt::format("  const Divisor by{0}(size{0});\n", i);
  return text;
}

}  // namespace

GeneratedKernel generate(const Graph& graph, const Kernel& kernel) {
  Writer writer(graph, kernel.results);
  writer.divide_by_reciprocals();
  const NodeId contraction = kernel.shape.contraction();
  if (contraction == no_node) {
    write_loops(writer, graph, kernel, schedule_loops(graph, kernel));
  } else if (graph[contraction].is<Attention>()) {
    write_attention(writer, graph, contraction);
  } else if (graph[contraction].is<CachedAttention>()) {
    write_cached_attention(writer, graph, contraction);
  } else if (graph[contraction].is<Sort>()) {
    write_sort(writer, graph, contraction);
  } else if (graph[contraction].is<Loop>()) {
    writer.kernel().header = "checks.hpp";  // The executor runs it, so it has no tasks.
  } else if (graph[contraction].is<BlockMatmul>()) {
    write_block_matmul(writer, graph, kernel);
  } else if (graph[contraction].is<BlockRows>()) {
    write_block_rows(writer, graph, kernel);
  } else if (const auto* conv = graph[contraction].as<Conv>(); conv != nullptr && conv->winograd != 0) {
    write_winograd(writer, graph, kernel);
  } else if (conv != nullptr && !conv->packed) {
    write_depthwise(writer, graph, kernel);
  } else if (graph[contraction].type.dtype != DType::f32) {
    write_plain_matmul(writer, graph, kernel);
  } else {
    write_contraction(writer, graph, kernel);
  }
  const std::string declarations = declarations_of(writer);
  GeneratedKernel generated = std::move(writer).finish();
  name_kernel(graph, kernel, generated);
  if (contraction != no_node && graph[contraction].is<Loop>())
    list_loop_arguments(graph, contraction, generated);
  generated.qualifiers = "WOOTZ_KERNEL void";
  generated.parameters = "const Call& call, Index task";
  generated.body.insert(0, declarations);
  return generated;
}

std::vector<std::string> units_of(const KernelSet& kernels) {
  std::vector<std::string> units = kernels.units("compiler/cpu/kernels/", "checks.hpp");
  constexpr std::string_view tiled[] = {"contraction.hpp", "winograd.hpp", "attention.hpp",
                                        "cached_attention.hpp"};
  if (std::ranges::any_of(tiled, [&](std::string_view header) { return kernels.uses(header); }))
    units.emplace_back(tile_unit);
  return units;
}

}  // namespace wootz::codegen::cpu
