#include "inspect/report/memory_plan.hpp"

#include <unordered_map>

#include "compiler/ir/input_symbols.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {
namespace {

std::vector<int64_t> size_table(const runtime::Entry& entry, const std::vector<Extents>& shapes) {
  std::vector<TensorView> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) inputs.push_back({entry.inputs[i].dtype, nullptr, shapes[i]});
  std::vector<int64_t> sizes(entry.sizes.size());
  evaluate_sizes(entry, inputs, sizes);
  return sizes;
}

std::vector<ir::Binding> symbol_values(const ir::Graph& graph, const std::vector<Extents>& shapes) {
  std::vector<ir::Binding> bindings;
  for (const auto& [form, input, axis] : ir::input_symbols(graph)) {
    bindings.push_back({form.symbol, (shapes[input][axis] - form.offset) / form.scale});
  }
  for (const ir::NodeId id : graph.forwards()) {
    // As the size table counts it.
    if (const auto* measure = graph[id].as<ir::Measure>())
      bindings.push_back({symbol_of(*measure).symbol, 1});
  }
  return bindings;
}

}  // namespace

MemoryPlan memory_plan(const compiler::Compiled& compiled, size_t entry, const std::vector<Extents>& shapes) {
  const runtime::Entry& planned = compiled.program.entries[entry];
  const ir::Graph& graph = compiled.lowering.module.entries[entry];
  const std::vector<int64_t> sizes = size_table(planned, shapes);
  const std::vector<ir::Binding> symbols = symbol_values(graph, shapes);

  MemoryPlan plan = {sizes[planned.arena_bytes]};
  std::unordered_map<uint32_t, size_t> tenant_of_buffer;
  for (size_t step = 0; step < planned.steps.size(); ++step) {
    const std::vector<uint32_t>& buffers = planned.steps[step].buffers;
    for (size_t i = 0; i < buffers.size(); ++i) {
      const runtime::Buffer& buffer = planned.buffers[buffers[i]];
      if (buffer.space != runtime::Buffer::Space::arena) continue;
      const auto [found, added] = tenant_of_buffer.try_emplace(buffers[i], plan.tenants.size());
      if (added) {
        const ir::NodeId node = compiled.lowering.steps[entry][step].kernel.buffers[i];
        const ir::Type& type = graph[node].type;
        const int64_t bytes = evaluate(product(type.shape) * byte_size(type.dtype), symbols);
        plan.tenants.push_back({node, sizes[buffer.index], bytes, step});
      }
      plan.tenants[found->second].last_step = step;
    }
  }
  return plan;
}

}  // namespace wootz::inspect
