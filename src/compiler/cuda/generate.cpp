#include "compiler/cuda/generate.hpp"

#include "compiler/cuda/schedules/loop.hpp"
#include "compiler/cuda/schedules/schedules.hpp"

namespace wootz::codegen::cuda {

using namespace ir;

GeneratedStep generate(const Graph& graph, const Kernel& fused, KernelSet& kernels) {
  StepWriter writer(graph, fused);
  const NodeId contraction = fused.shape.contraction();
  if (contraction == no_node) {
    write_loops(writer, graph, fused, schedule_loops(graph, fused));
  } else if (graph[contraction].is<BlockMatmul>()) {
    write_block_matmul(writer, graph, fused);
  } else if (graph[contraction].is<BlockRows>()) {
    write_block_rows(writer, graph, fused);
  } else if (const auto* conv = graph[contraction].as<Conv>(); conv != nullptr && conv->winograd != 0) {
    writer.refuse("its weights are in Winograd's form, which only the CPU takes");
  } else if (graph[contraction].is<ir::Matmul>() || graph[contraction].is<Conv>()) {
    write_contraction(writer, graph, fused);
  } else if (graph[contraction].is<Attention>()) {
    write_attention(writer, graph, contraction);
  } else if (graph[contraction].is<CachedAttention>()) {
    write_cached_attention(writer, graph, contraction);
  } else if (graph[contraction].is<Sort>()) {
    write_sort(writer, graph, contraction);
  } else {
    writer.refuse(fmt::format("there is no CUDA kernel for {}", name_of(graph[contraction].op)));
  }
  GeneratedStep step = std::move(writer).finish();
  for (auto& command : step.commands) {
    if (auto* launch = std::get_if<GeneratedLaunch>(&command)) launch->symbol = kernels.take(launch->kernel);
  }
  return step;
}

std::vector<std::string> units_of(const KernelSet& kernels) {
  std::vector<std::string> units = kernels.units("compiler/cuda/kernels/", "loops.hpp");
  units.emplace_back("#include \"compiler/cuda/kernels/support.hpp\"\n");
  return units;
}

}  // namespace wootz::codegen::cuda
