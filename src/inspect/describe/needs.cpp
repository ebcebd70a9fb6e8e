#include "inspect/describe/needs.hpp"

#include <algorithm>

#include "runtime/cpu/sharing.hpp"
#include "runtime/signature.hpp"
#include "wootz/error.hpp"

namespace wootz::inspect {
namespace {

std::optional<std::vector<int64_t>> sizes_at(const runtime::Entry& entry, int64_t runtime::Axis::* end) {
  std::vector<std::vector<int64_t>> shapes(entry.inputs.size());
  std::vector<TensorView> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (const runtime::Axis& axis : entry.inputs[i].axes) shapes[i].push_back(axis.*end);
    if (std::ranges::count(shapes[i], INT64_MAX) > 0) return std::nullopt;
    inputs.push_back({entry.inputs[i].dtype, nullptr, shapes[i]});
  }
  std::vector<int64_t> sizes(entry.sizes.size());
  try {
    runtime::evaluate_sizes(entry, inputs, sizes);
  } catch (const Error&) {
    return std::nullopt;
  }
  return sizes;
}

}  // namespace

std::optional<WorkingMemory> working_memory(const runtime::Entry& entry, int64_t runtime::Axis::* end) {
  const std::optional<std::vector<int64_t>> sizes = sizes_at(entry, end);
  if (!sizes) return std::nullopt;
  WorkingMemory memory{.arena_bytes = std::max<int64_t>((*sizes)[entry.arena_bytes], 0)};
  for (const runtime::Step& step : entry.steps)
    memory.scratch_bytes = std::max(memory.scratch_bytes, (*sizes)[step.scratch_bytes]);
  return memory;
}

std::map<int, double> thread_balances(const runtime::Entry& entry) {
  const std::optional<std::vector<int64_t>> sizes = sizes_at(entry, &runtime::Axis::min);
  if (!sizes || sizes != sizes_at(entry, &runtime::Axis::max)) return {};
  std::map<int, double> balances;
  for (const int threads : {2, 16, 64}) {
    double work = 0;
    double with_waiting = 0;
    for (const runtime::Step& step : entry.steps) {
      const auto flops = static_cast<double>((*sizes)[step.flops]);
      work += flops;
      with_waiting += flops / runtime::Sharing(step, *sizes, threads).balance();
    }
    if (work > 0) balances[threads] = work / with_waiting;
  }
  return balances;
}

size_t code_bytes(const runtime::cuda::Code& code) {
  size_t total = 0;
  for (const Bytes& unit : code.units) total += unit.size();
  return total;
}

size_t weight_bytes(const runtime::Program& program) {
  size_t total = 0;
  for (const Bytes& weight : program.weights) total += weight.size();
  return total;
}

size_t state_bytes(const runtime::Program& program) {
  size_t total = 0;
  for (const runtime::State& state : program.states) total += state.bytes();
  return total;
}

}  // namespace wootz::inspect
