#include <algorithm>
#include <numeric>

#include "base/format.hpp"
#include "inspect/names.hpp"
#include "inspect/profile/profile.hpp"
#include "runtime/signature.hpp"

namespace wootz::inspect {
namespace {

constexpr std::string_view columns = "{:>10} {:>6} {:>6} {:>8} {:>7}  {}\n";

std::string time_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.2f} us", seconds * 1e6);
  return seconds < 10 ? fmt::format("{:.2f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

// In billions a second.
std::string rate_text(double amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", amount / seconds / 1e9) : "-";
}

std::string heading(std::string_view name) {
  return '\n' + fmt::format(columns, "time", "share", "steps", "GFLOP/s", "GB/s", name);
}

// How the parts of a call that has a GPU divide its time.
std::string parts_text(const Benchmark& benchmark) {
  std::string text;
  for (const Device device : {Device::cuda, Device::cpu}) {
    size_t steps = 0;
    double seconds = 0;
    for (const runtime::StepReport& step : benchmark.steps) {
      if (step.device != device) continue;
      ++steps;
      seconds += step.seconds;
    }
    if (steps > 0)
      text += fmt::format("{:<9}{} of {} steps, in {}\n", device_text(device), steps, benchmark.steps.size(),
                          time_text(seconds));
  }
  int64_t bytes = 0;
  double seconds = 0;
  for (const runtime::CopyReport& copy : benchmark.copies) {
    bytes += copy.bytes;
    seconds += copy.seconds;
  }
  return text + fmt::format("copies   {}, of {}, in {}\n", benchmark.copies.size(), bytes_text(bytes),
                            time_text(seconds));
}

class Tables {
 public:
  Tables(const runtime::Program& program, const Profile& profile, size_t most_rows)
      : program_(program), profile_(profile), most_rows_(most_rows) {}

  std::string kernels() const {
    return heading("kernel") +
           flat(profile_.kernels, [](const ProfileRow& row) { return escaped(row.name); });
  }

  // Their shares compare them with the steps.
  std::string copies() const {
    const CopyNames names(program_, profile_.benchmark.entry);
    std::vector<ProfileRow> rows;
    for (const runtime::CopyReport& copy : profile_.benchmark.copies) {
      rows.push_back({fmt::format("to {}: {} ({})", device_text(copy.to), names.of(copy.buffer, copy.to),
                                  bytes_text(copy.bytes)),
                      {copy.seconds, 0, static_cast<double>(copy.bytes)}});
    }
    std::ranges::sort(rows, std::greater(), [](const ProfileRow& row) { return row.cost.seconds; });
    return heading("copy") + flat(rows, [](const ProfileRow& row) { return escaped(row.name); });
  }

  std::string lines() const {
    return heading("line") + flat(profile_.lines, [&](const ProfileRow& row) {
             return (row.name.empty() ? "(no line)" : escaped(row.name)) + operations(row);
           });
  }

  // No module is faster than its child, so the slowest ones are a tree too.
  std::string modules() const {
    const std::vector<ProfileRow>& rows = profile_.modules;
    std::vector<size_t> shown(rows.size());
    std::iota(shown.begin(), shown.end(), 0);
    std::ranges::sort(shown, {}, [&](size_t i) { return std::pair(-rows[i].cost.seconds, i); });
    shown.resize(std::min(shown.size(), most_rows_));
    std::ranges::sort(shown);

    std::string text = heading("module");
    for (const size_t i : shown) {
      const std::string name = i == 0 ? "(model)" : escaped(rows[i].name);
      text += line(rows[i],
                   std::string(2 * static_cast<size_t>(rows[i].depth), ' ') + name + operations(rows[i]));
    }
    if (shown.size() == rows.size()) return text;
    return text + fmt::format(columns, "", "", "", "", "", more(rows.size() - shown.size()));
  }

 private:
  template <class Label>
  std::string flat(const std::vector<ProfileRow>& rows, const Label& label) const {
    std::string text;
    ProfileRow rest;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i < most_rows_) {
        text += line(rows[i], label(rows[i]));
      } else {
        rest.cost += rows[i].cost;
      }
    }
    return rows.size() <= most_rows_ ? text : text + line(rest, more(rows.size() - most_rows_));
  }

  std::string line(const ProfileRow& row, const std::string& label) const {
    const auto [seconds, flops, bytes] = row.cost;
    const double share = profile_.total.seconds > 0 ? seconds / profile_.total.seconds : 0;
    return fmt::format(columns, time_text(seconds), fmt::format("{:.1f}%", 100 * share),
                       row.steps > 0 ? std::to_string(row.steps) : "", rate_text(flops, seconds),
                       rate_text(bytes, seconds), label);
  }

  static std::string more(size_t count) { return fmt::format("({} more; --all shows them)", count); }

  // "  aten.linear.default, aten.add.Tensor, ..."
  std::string operations(const ProfileRow& row) const {
    constexpr size_t most_names = 2;
    std::vector<std::string_view> names;
    std::string text;
    for (const uint32_t source : row.sources) {
      const std::string& name = program_.sources[source].target;
      if (std::ranges::count(names, name) > 0) continue;
      if (names.size() == most_names) return text + ", ...";
      text += (names.empty() ? "  " : ", ") + escaped(name);
      names.push_back(name);
    }
    return text;
  }

  const runtime::Program& program_;
  const Profile& profile_;
  size_t most_rows_;
};

}  // namespace

std::string describe(const runtime::Program& program, const Benchmark& benchmark) {
  const runtime::Entry& entry = program.entries[benchmark.entry];
  std::string text = fmt::format("entry    {}\n", escaped(entry.name));
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    text += fmt::format("input    {}: {}\n", escaped(entry.inputs[i].name),
                        runtime::type_text(entry.inputs[i].dtype, benchmark.shapes[i]));
  }
  const double median = benchmark.quantile(0.5);
  text += benchmark.hardware.line();
  text += fmt::format("threads  {}\n", benchmark.threads);
  text += fmt::format("median   {} over {} runs (fastest {}, 10% {}, 90% {})\n", time_text(median),
                      benchmark.seconds.size(), time_text(benchmark.quantile(0)),
                      time_text(benchmark.quantile(0.1)), time_text(benchmark.quantile(0.9)));
  if (benchmark.flops > 0) text += fmt::format("rate     {} GFLOP/s\n", rate_text(benchmark.flops, median));
  return benchmark.hardware.gpu.empty() ? text : text + parts_text(benchmark);
}

std::string describe(const runtime::Program& program, const Profile& profile, const ProfileLayout& layout) {
  std::string text = describe(program, profile.benchmark);
  text += fmt::format("steps    {}, whose medians add up to {}\n", profile.benchmark.steps.size(),
                      time_text(profile.total.seconds));
  const Tables tables(program, profile, layout.most_rows);
  if (layout.kernels) text += tables.kernels();
  if (layout.kernels && !profile.benchmark.copies.empty()) text += tables.copies();
  if (layout.modules) text += tables.modules();
  if (layout.lines) text += tables.lines();
  return text;
}

}  // namespace wootz::inspect
