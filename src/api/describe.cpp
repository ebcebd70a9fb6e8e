#include "api/describe.hpp"

#include <set>

#include "base/format.hpp"
#include "runtime/signature.hpp"

namespace wootz::api {
namespace {

using runtime::Entry;
using runtime::Port;
using runtime::Program;

std::string bytes_text(size_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const auto size = static_cast<double>(bytes);
  if (size < 1e6) return fmt::format("{:.1f} kB", size / 1e3);
  return size < 1e9 ? fmt::format("{:.1f} MB", size / 1e6) : fmt::format("{:.2f} GB", size / 1e9);
}

std::string time_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 10 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string port_text(const Port& port) { return fmt::format("{}: {}", escaped(port.name), type_text(port)); }

std::string ports_text(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) text += (text.empty() ? "" : ", ") + port_text(port);
  return text;
}

std::string describe(const Entry& entry) {
  std::string text = fmt::format("entry {}\n", escaped(entry.name));
  for (const Port& port : entry.inputs) {
    text += fmt::format("  input   {}{}\n", port_text(port), port.mutated ? " (written to)" : "");
  }
  for (const Port& port : entry.outputs) text += fmt::format("  output  {}\n", port_text(port));

  std::set<std::string_view> seen;
  for (const Port& port : entry.inputs) {
    for (const runtime::Axis& axis : port.axes) {
      if (axis.min == axis.max || !seen.insert(axis.text).second) continue;
      text += fmt::format("  size    {} is {}\n", escaped(axis.text), range_text(axis));
    }
  }
  for (const runtime::Guard& guard : entry.guards) text += fmt::format("  guard   {}\n", escaped(guard.text));
  return text + fmt::format("  steps   {}\n", entry.steps.size());
}

// The module of the step's last operation, which is the one that gives its result.
std::string module_of(const Program& program, const runtime::Step& step) {
  if (step.sources.empty()) return "";
  const runtime::Source& source = program.sources[step.sources.back()];
  return escaped(source.module.empty() ? source.name : source.module);
}

std::string kernel_table(const Program& program, const Benchmark& benchmark) {
  double total = 0;
  for (const KernelTime& kernel : benchmark.kernels) total += kernel.seconds;

  constexpr std::string_view row = "{:>10} {:>6} {:>5} {:>10} {:>6} {:>8}  {}\n";
  std::string text =
      fmt::format(row, "time", "share", "steps", "each", "tasks", "GFLOP/s", "kernel, and its first use");
  for (const KernelTime& kernel : benchmark.kernels) {
    const runtime::Step& first = program.entries[benchmark.entry].steps[kernel.first_step];
    text += fmt::format(row, time_text(kernel.seconds), fmt::format("{:.1f}%", 100 * kernel.seconds / total),
                        kernel.steps, time_text(kernel.seconds / static_cast<double>(kernel.steps)),
                        kernel.tasks / static_cast<int64_t>(kernel.steps),
                        kernel.flops > 0 ? fmt::format("{:.1f}", kernel.flops / kernel.seconds / 1e9) : "-",
                        escaped(program.kernels[kernel.kernel]) + "  " + module_of(program, first));
  }
  return text;
}

}  // namespace

std::string describe(const Program& program) {
  std::string text;
  for (const Entry& entry : program.entries) text += describe(entry);
  for (const runtime::State& state : program.states) {
    text +=
        fmt::format("state     {}: {}\n", escaped(state.name), runtime::type_text(state.dtype, state.shape));
  }
  text += fmt::format("weights   {}\n", bytes_text(weight_bytes(program)));
  text += fmt::format("kernels   {}\n", program.kernels.size());
  for (const runtime::Code& code : program.code) {
    text += fmt::format("target    {} ({}{})\n", code.target, bytes_text(code.shared_object.size()),
                        host_runs(code.target) ? "" : ", not for this CPU");
  }
  return text;
}

std::string describe(const Program& program, const Benchmark& benchmark) {
  const Entry& entry = program.entries[benchmark.entry];
  std::string text = fmt::format("entry    {}\n", escaped(entry.name));
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    text += fmt::format("input    {}: {}\n", escaped(entry.inputs[i].name),
                        runtime::type_text(entry.inputs[i].dtype, benchmark.shapes[i]));
  }
  const double median = benchmark.quantile(0.5);
  text += fmt::format("threads  {}\n", benchmark.threads);
  text += fmt::format("median   {} over {} runs (fastest {}, 10% {}, 90% {})\n", time_text(median),
                      benchmark.seconds.size(), time_text(benchmark.quantile(0)),
                      time_text(benchmark.quantile(0.1)), time_text(benchmark.quantile(0.9)));
  if (benchmark.flops > 0) text += fmt::format("rate     {:.1f} GFLOP/s\n", benchmark.flops / median / 1e9);
  return benchmark.kernels.empty() ? text : text + "\n" + kernel_table(program, benchmark);
}

std::string signature_text(const Entry& entry) {
  return fmt::format("{}({}) -> ({})", escaped(entry.name), ports_text(entry.inputs),
                     ports_text(entry.outputs));
}

size_t weight_bytes(const Program& program) {
  size_t total = 0;
  for (const Bytes& weight : program.weights) total += weight.size();
  return total;
}

}  // namespace wootz::api
