#include "compiler/plan/program_builder.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/zero_pages.hpp"
#include "compiler/ir/input_symbols.hpp"
#include "compiler/passes/pending_weights.hpp"
#include "compiler/plan/step_cost.hpp"
#include "runtime/signature.hpp"

namespace wootz::plan {
namespace {

runtime::Port port(std::string name, const ir::Type& type, SizeTable& sizes) {
  runtime::Port port{.name = std::move(name), .dtype = type.dtype};
  for (const ir::Size& extent : type.shape) {
    const ir::Range range = extent.range();
    port.axes.push_back({sizes[extent], std::max<int64_t>(range.min, 0), range.max, to_string(extent)});
  }
  return port;
}

runtime::Entry signature_of(const ir::Graph& graph, SizeTable& sizes, const SourceTable& sources) {
  runtime::Entry entry{.name = graph.name, .call_structure = graph.call_structure};
  std::vector<bool> written(graph.size());
  for (const ir::Write& write : graph.writes) written[write.target] = true;
  for (const ir::NodeId input : graph.inputs) {
    const ir::Input& op = *graph[input].as<ir::Input>();
    runtime::Port& added = entry.inputs.emplace_back(port(op.name, graph[input].type, sizes));
    added.mutated = written[input];
    for (const ir::Size& stride : op.strides) added.strides.push_back(sizes[stride]);
    added.storage_offset = op.storage_offset;
  }
  for (const ir::Guard& guard : graph.guards) {
    entry.guards.push_back({sizes[guard.condition], guard.text, sources.main(guard.origin)});
  }
  for (const ir::Output& output : graph.outputs)
    entry.outputs.push_back(port(output.name, graph[output.value].type, sizes));
  return entry;
}

std::vector<uint32_t> read_only_states(const CpuStep& generated, const Buffers& buffers) {
  std::vector<uint32_t> states;
  for (const ir::NodeId node : generated.kernel.buffers) {
    const runtime::Buffer& buffer = buffers.list[buffers.of_node[node]];
    const auto is_stored_there = [&](ir::NodeId result) {
      return buffers.of_node[result] == buffers.of_node[node];
    };
    if (buffer.space == runtime::Buffer::Space::state &&
        std::ranges::none_of(generated.fused.results, is_stored_there))
      states.push_back(buffer.index);
  }
  return states;
}

}  // namespace

runtime::Entry CpuPlan::finish() && {
  entry.buffers = std::move(buffers.list);
  entry.arena_bytes = buffers.arena_bytes[0];
  entry.sizes = std::move(sizes).finish();
  return std::move(entry);
}

CpuPlan ProgramBuilder::plan(const ir::Graph& graph, const std::vector<CpuStep>& steps) {
  SizeTable sizes(graph);
  const SourceTable sources(*graph.provenance, first_source(*graph.provenance));
  runtime::Entry entry = signature_of(graph, sizes, sources);

  std::vector<StepMemory> memory;
  for (const CpuStep& step : steps) memory.push_back({step.kernel.buffers, step.fused.results});
  Buffers buffers = assign_buffers(graph, memory, sizes, *this);
  const WorkDivider divider(graph);
  for (const CpuStep& generated : steps) {
    const codegen::GeneratedKernel& kernel = generated.kernel;
    runtime::Step step{.kernel = generated.symbol,
                       .tasks = sizes[kernel.tasks],
                       .scratch_bytes = sizes[kernel.scratch_bytes],
                       .flops = sizes[flops_of(graph, generated.fused)],
                       .bytes = sizes[bytes_moved(graph, generated.fused)],
                       .sources = sources.all(graph, generated.fused.members),
                       .shares = sources.placed(divider.shares(generated.fused))};
    if (kernel.most_parts != 1) step.most_parts = sizes[kernel.most_parts];
    if (const auto& division = kernel.division)
      step.division = {sizes[division->units], sizes[division->units_per_task], sizes[division->most_parts]};
    for (const ir::NodeId node : kernel.buffers) step.buffers.push_back(buffers.of_node[node]);
    step.read_only_states = read_only_states(generated, buffers);
    for (const ir::Size& size : kernel.sizes) step.sizes.push_back(sizes[size]);
    for (const auto& [kind, origin, text] : kernel.checks)
      step.checks.push_back({kind, sources.main(origin), text});
    const ir::Node& last = graph[generated.fused.members.back()];
    if (const auto* loop = last.as<ir::Loop>()) {
      program_.bodies.push_back(plan(*loop->body, generated.body).finish());
      step.body = static_cast<int32_t>(program_.bodies.size() - 1);
    }
    if (const auto* measure = last.as<ir::Measure>()) {
      const auto buffer =
          std::ranges::find(kernel.buffers, generated.fused.members.back()) - kernel.buffers.begin();
      const ir::Range range = symbol_of(*measure).range;
      entry.measurements.push_back({static_cast<uint32_t>(entry.steps.size()), static_cast<uint32_t>(buffer),
                                    range.min, range.max, sources.main(last.origin),
                                    buffers.arena_bytes[entry.measurements.size() + 1]});
    }
    entry.steps.push_back(std::move(step));
  }
  return {graph, sources, std::move(sizes), std::move(memory), std::move(buffers), std::move(entry)};
}

void ProgramBuilder::add_signature(const ir::Graph& graph) {
  SizeTable sizes(graph);
  const SourceTable sources(*graph.provenance, first_source(*graph.provenance));
  runtime::Entry& entry = program_.entries.emplace_back(signature_of(graph, sizes, sources));
  entry.sizes = std::move(sizes).finish();
}

uint32_t ProgramBuilder::first_source(const ir::Provenance& provenance) {
  const auto [found, added] = first_sources_.emplace(&provenance, program_.sources.size());
  if (!added) return found->second;
  for (const ir::SourceOp& source : provenance.sources()) {
    program_.sources.push_back({source.name, source.target, source.module, provenance.location(source)});
  }
  return found->second;
}

uint32_t ProgramBuilder::weight(const Bytes& bytes) {
  constexpr size_t most_bytes_to_hash = 2048;  // Hashing these costs less than a search of a large tree.
  const auto next = static_cast<uint32_t>(program_.weights.size());
  const auto number_in = [&](auto& numbers, auto key) { return numbers.emplace(key, next).first->second; };
  const uint32_t number = pending_ != nullptr && pending_->contains(bytes)
                              ? number_in(placeholders_, bytes.data())
                          : bytes.size() <= most_bytes_to_hash ? number_in(small_weights_, bytes.text())
                                                               : number_in(large_weights_, bytes.text());
  if (number == next) program_.weights.push_back(bytes);
  return number;
}

uint32_t ProgramBuilder::state(const ir::State& state) {
  const Array& initial = state.initial;
  const Bytes stored = is_zero(initial.bytes) ? Bytes() : initial.bytes;
  const auto [found, added] = states_.emplace(state.name, program_.states.size());
  if (added) {
    program_.states.push_back({state.name, initial.dtype, initial.shape, stored});
    return found->second;
  }
  const runtime::State& shared = program_.states[found->second];
  require(shared.dtype == initial.dtype && shared.shape == initial.shape,
          "entry points share the state '{}', but it is {} in one and {} in another; name the states apart",
          escaped(state.name), runtime::type_text(shared.dtype, shared.shape),
          runtime::type_text(initial.dtype, initial.shape));
  require(shared.initial.text() == stored.text(),
          "entry points share the state '{}', but disagree on its initial value; export them from the same "
          "module without calling it in between, or name the states apart",
          escaped(state.name));
  return found->second;
}

runtime::Program signatures_of(const ir::Module& module) {
  ProgramBuilder program;
  for (const ir::Graph& graph : module.entries) program.add_signature(graph);
  return std::move(program).finish();
}

}  // namespace wootz::plan
