#include "inspect/describe/describe.hpp"

#include <set>

#include "base/format.hpp"
#include "compiler/package_precision.hpp"
#include "inspect/describe/needs.hpp"
#include "inspect/names.hpp"
#include "runtime/cuda/driver.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {
namespace {

using runtime::Entry;
using runtime::Port;
using runtime::Program;

std::string port_text(const Port& port) { return fmt::format("{}: {}", escaped(port.name), type_text(port)); }

std::string ports_text(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += (text.empty() ? "" : ", ") + port_text(port);
  return text;
}

std::string memory_text(const Entry& entry) {
  const auto least = working_memory(entry, &runtime::Axis::min);
  const auto most = working_memory(entry, &runtime::Axis::max);
  if (!least && !most) return "depends on the sizes";
  const WorkingMemory& shown = most ? *most : *least;
  const bool varies = !least || least->arena_bytes != shown.arena_bytes;
  return fmt::format("{}{}, and {} for each thread",
                     !most    ? "at least "
                     : varies ? "up to "
                              : "",
                     bytes_text(shown.arena_bytes), bytes_text(shown.scratch_bytes));
}

std::string describe(const Entry& entry) {
  std::string text = fmt::format("entry {}\n", escaped(entry.name));
  for (const Port& port : entry.inputs) {
    text += fmt::format("  input   {}{}{}\n", port_text(port), port.mutated ? " (written to)" : "",
                        port.strides.empty() ? "" : " (with the example's strides)");
  }
  for (const Port& port : entry.outputs) text += fmt::format("  output  {}\n", port_text(port));

  std::set<std::string_view> seen;
  for (const Port& port : entry.inputs) {
    for (const runtime::Axis& axis : port.axes) {
      if (axis.min == axis.max || !seen.insert(axis.text).second) continue;
      text += fmt::format("  size    {} is {}\n", escaped(axis.text), range_text(axis));
    }
  }
  for (const runtime::Guard& guard : entry.guards)
    text += fmt::format("  guard   {}\n", guard.text.empty() ? "(stripped)" : escaped(guard.text));
  text += fmt::format("  memory  {}\n", memory_text(entry));
  text += fmt::format("  steps   {}\n", entry.steps.size());
  std::string balances;
  for (const auto& [threads, balance] : thread_balances(entry))
    balances += fmt::format("{}{:.0f}% on {} threads", balances.empty() ? "" : ", ", balance * 100, threads);
  return balances.empty() ? text : text + fmt::format("  balance {}\n", balances);
}

}  // namespace

std::string describe(const Program& program) {
  std::string text;
  for (const Entry& entry : program.entries) text += describe(entry);
  for (const runtime::State& state : program.states) {
    text += fmt::format("state     {}: {} ({}{})\n", escaped(state.name),
                        runtime::type_text(state.dtype, state.shape), bytes_text(state.bytes()),
                        state.initial.size() == 0 ? ", zeros at first" : "");
  }
  for (const runtime::Attachment& attachment : program.attachments) {
    text += attachment.name == compiler::precision_attachment
                ? fmt::format("precision {}\n", escaped(attachment.bytes.text()))
                : fmt::format("attached  {} ({})\n", escaped(attachment.name),
                              bytes_text(attachment.bytes.size()));
  }
  text += fmt::format("weights   {}\n", bytes_text(weight_bytes(program)));
  text += fmt::format("kernels   {}\n", program.kernels.size());
  for (const runtime::Code& code : program.code) {
    text += fmt::format("target    {} ({}{})\n", code.target, bytes_text(code.shared_object.size()),
                        host_runs(code.target) ? "" : ", not for this CPU");
  }
  if (program.cuda) {
    for (const runtime::cuda::Code& code : program.cuda->code) {
      text +=
          fmt::format("target    cuda:sm_{} ({}, CUDA {}{})\n", code.chip, bytes_text(code_bytes(code)),
                      runtime::cuda::version_text(code.toolkit), code.is_ptx ? ", PTX for later chips" : "");
    }
  }
  for (const std::string& name : program.unknown_targets)
    text += fmt::format("target    {} (for a later Wootz)\n", name);
  return text;
}

std::string signature_text(const Entry& entry) {
  return fmt::format("{}({}) -> ({})", escaped(entry.name), ports_text(entry.inputs),
                     ports_text(entry.outputs));
}

}  // namespace wootz::inspect
