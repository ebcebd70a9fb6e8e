#include "compiler/cpu/generate.hpp"

#include <algorithm>

#include "compiler/codegen/idioms.hpp"
#include "compiler/codegen/naming.hpp"
#include "compiler/cpu/schedules/loop.hpp"
#include "compiler/cpu/schedules/schedules.hpp"
#include "compiler/ir/loop.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// The same for every model, so it is compiled once on a machine. It takes as long as a unit of kernels.
std::string tile_unit(std::string_view panels) {
  return fmt::format(R"(#include "compiler/cpu/kernels/tile_loops.hpp"

namespace wootz::kernels {{
template struct TileLoops<{}>;
}}
)",
                     panels);
}

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Matmul& op) {
  if (!op.packed || graph[fused.shape.leader()].type.dtype != DType::f32)
    return write_plain_matmul(writer, graph, fused);
  write_contraction(writer, graph, fused);
}

void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Conv& conv) {
  if (conv.winograd != 0) return write_winograd(writer, graph, fused);
  if (!conv.packed) return write_depthwise(writer, graph, fused);
  write_contraction(writer, graph, fused);
}

// The executor runs a loop, so its kernel has no tasks and only lists arguments. See runtime::Step::body.
void write_step(Writer& writer, const Graph& graph, const fusion::Kernel& fused, const Loop& loop) {
  const NodeId id = fused.shape.leader();
  GeneratedKernel& kernel = writer.kernel();
  kernel.header = "checks.hpp";
  for (const NodeId operand : graph[id].operands) {
    kernel.buffers.push_back(source_of(graph, operand));
    const Shape& shape = graph[operand].type.shape;
    kernel.sizes.insert(kernel.sizes.end(), shape.begin(), shape.end());
  }
  kernel.buffers.push_back(id);
  const Sizes offsets = carried_offsets(loop);
  kernel.sizes.insert(kernel.sizes.end(), offsets.begin(), offsets.end() - 1);
}

// The instructions for pairs come with one that rounds to bfloat16.
bool rounds_roughly(const Graph& graph, const fusion::Kernel& kernel) {
  return std::ranges::any_of(
      kernel.members, [&](NodeId id) { return is_rough(graph[id]) && graph[id].type.dtype == DType::bf16; });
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

GeneratedKernel generate(const Graph& graph, const fusion::Kernel& kernel) {
  Writer writer(graph, kernel.results);
  writer.divide_by_reciprocals();
  const auto write = [&]<class T>(const T& op) {
    if constexpr (T::traits.leads_step()) {
      write_step(writer, graph, kernel, op);
    } else {
      write_loops(writer, graph, kernel, schedule_loops(graph, kernel));
    }
  };
  std::visit(write, graph[kernel.main_member()].op);
  const std::string declarations = writer.kernel().body.empty() ? "" : declarations_of(writer);
  GeneratedKernel generated = std::move(writer).finish();
  if (rounds_roughly(graph, kernel)) generated.features = generated.features | pair_features;
  name_kernel(graph, kernel, generated);
  generated.qualifiers = "WOOTZ_KERNEL void";
  generated.parameters = "const Call& call, Index task";
  generated.body.insert(0, declarations);
  return generated;
}

std::vector<std::string> units_of(const KernelSet& kernels) {
  std::vector<std::string> units = kernels.units("compiler/cpu/kernels/", "checks.hpp");
  for (const std::string_view panels : kernels.tile_loops()) units.push_back(tile_unit(panels));
  return units;
}

}  // namespace wootz::codegen::cpu
