#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "inspect/json.hpp"
#include "inspect/names.hpp"
#include "inspect/profile/profile.hpp"

namespace wootz::inspect {
namespace {

Json copies_json(const runtime::Program& program, const Benchmark& benchmark) {
  Json copies = Json::array();
  if (benchmark.copies.empty()) return copies;
  const CopyNames names(program, benchmark.entry);
  for (const runtime::CopyReport& copy : benchmark.copies) {
    copies.push_back({{"value", names.of(copy.buffer, copy.to)},
                      {"to", device_text(copy.to)},
                      {"before_step", copy.before_step},
                      {"bytes", copy.bytes},
                      {"ms", copy.seconds * 1e3}});
  }
  return copies;
}

double milliseconds_on(Device device, const Benchmark& benchmark) {
  double seconds = 0;
  for (const runtime::StepReport& step : benchmark.steps) seconds += step.device == device ? step.seconds : 0;
  return seconds * 1e3;
}

Json benchmark_json(const runtime::Program& program, const Benchmark& benchmark) {
  const runtime::Entry& entry = program.entries[benchmark.entry];
  Json shapes = Json::object();
  for (size_t i = 0; i < entry.inputs.size(); ++i) shapes[entry.inputs[i].name] = benchmark.shapes[i];
  Json json = {{"entry", entry.name},
               {"shapes", shapes},
               {"device", benchmark.hardware.device},
               {"threads", benchmark.threads},
               {"runs", benchmark.seconds.size()},
               {"median_ms", benchmark.quantile(0.5) * 1e3},
               {"min_ms", benchmark.quantile(0) * 1e3},
               {"p10_ms", benchmark.quantile(0.1) * 1e3},
               {"p90_ms", benchmark.quantile(0.9) * 1e3},
               {"flops", benchmark.flops}};
  if (benchmark.hardware.gpu.empty()) return json;
  json["gpu"] = benchmark.hardware.gpu;
  json["cuda_ms"] = milliseconds_on(Device::cuda, benchmark);
  json["cpu_ms"] = milliseconds_on(Device::cpu, benchmark);
  json["copies"] = copies_json(program, benchmark);
  return json;
}

Json with_cost(Json json, const Cost& cost) {
  const auto billions_a_second = [&](double amount) {
    return cost.seconds > 0 ? amount / cost.seconds / 1e9 : 0;
  };
  json["ms"] = cost.seconds * 1e3;
  json["flops"] = cost.flops;
  json["bytes"] = cost.bytes;
  json["gflop_per_s"] = billions_a_second(cost.flops);
  json["gb_per_s"] = billions_a_second(cost.bytes);
  return json;
}

Json table_json(const std::vector<ProfileRow>& rows, bool is_tree) {
  Json table = Json::array();
  for (const ProfileRow& row : rows) {
    Json json = with_cost({{"name", row.name}, {"steps", row.steps}}, row.cost);
    if (is_tree) {
      json["depth"] = row.depth;
      json["own_ms"] = row.own_seconds * 1e3;
    }
    json["sources"] = row.sources;
    table.push_back(std::move(json));
  }
  return table;
}

Json step_json(const runtime::Program& program, size_t entry, const runtime::StepReport& report) {
  Json json = with_cost({{"kernel", kernel_name(program, entry, report.step, report.device)},
                         {"device", device_text(report.device)},
                         {"tasks", report.tasks}},
                        Cost::of(report));
  Json& shares = json["shares"] = Json::array();
  for (const runtime::Share& share : sources_of(program, entry, report.step, report.device).shares) {
    const runtime::Source& source = program.sources[share.source];
    shares.push_back({{"source", share.source},
                      {"name", source.name},
                      {"target", source.target},
                      {"module", source.module},
                      {"line", source.location},
                      {"fraction", share.fraction}});
  }
  return json;
}

// The modules that hold all of a step's work, outermost first.
std::vector<std::string_view> modules_around(const runtime::Program& program, const StepSources& step) {
  std::vector<std::string_view> common;
  for (const runtime::Share& share : step.shares) {
    const std::vector<std::string_view> own = module_ancestry(program.sources[share.source].module);
    if (&share == step.shares.data()) common = own;
    common.erase(std::ranges::mismatch(common, own).in1, common.end());
  }
  return common;
}

// Slices on one track, each inside those that were open when it began.
class Trace {
 public:
  void begin(std::string_view name, const char* category, Json arguments = Json::object()) {
    open_.push_back(events_.size());
    events_.push_back({{"name", name},
                       {"cat", category},
                       {"ph", "X"},
                       {"pid", 1},
                       {"tid", 1},
                       {"ts", now_us_},
                       {"args", std::move(arguments)}});
  }

  // In eighths of a microsecond. They add up exactly, so no rounding makes a slice stick out of its parent.
  void advance(double seconds) { now_us_ += std::max(std::round(seconds * 8e6), 1.0) / 8; }

  void end_until(size_t depth) {
    for (; open_.size() > depth; open_.pop_back()) {
      Json& event = events_[open_.back()];
      event["dur"] = now_us_ - event["ts"].get<double>();
    }
  }

  Json finish() && {
    end_until(0);
    return {{"traceEvents", std::move(events_)}};
  }

 private:
  Json events_ = Json::array();
  std::vector<size_t> open_;  // Into events_.
  double now_us_ = 0;
};

}  // namespace

std::string describe_as_json(const runtime::Program& program, const Benchmark& benchmark) {
  return text_of(benchmark_json(program, benchmark));
}

std::string describe_as_json(const runtime::Program& program, const Profile& profile) {
  Json json = benchmark_json(program, profile.benchmark);
  json["total"] = with_cost(Json::object(), profile.total);
  json["kernels"] = table_json(profile.kernels, false);
  json["modules"] = table_json(profile.modules, true);
  json["lines"] = table_json(profile.lines, false);
  Json& steps = json["steps"] = Json::array();
  for (const runtime::StepReport& report : profile.benchmark.steps) {
    steps.push_back(step_json(program, profile.benchmark.entry, report));
  }
  return text_of(json);
}

std::string describe_as_trace(const runtime::Program& program, const Profile& profile) {
  const runtime::Entry& entry = program.entries[profile.benchmark.entry];
  Trace trace;
  trace.begin(entry.name, "entry", benchmark_json(program, profile.benchmark));
  std::vector<std::string_view> open;
  const Json copies = copies_json(program, profile.benchmark);
  size_t copied = 0;
  const auto copy_before = [&](size_t step) {
    for (; copied < copies.size() && profile.benchmark.copies[copied].before_step <= step; ++copied) {
      const runtime::CopyReport& copy = profile.benchmark.copies[copied];
      trace.end_until(1);
      open.clear();
      trace.begin(fmt::format("copy to {}", device_text(copy.to)), "copy", copies[copied]);
      trace.advance(copy.seconds);
    }
  };
  for (size_t steps_run = 0; const runtime::StepReport& report : profile.benchmark.steps) {
    copy_before(steps_run++);
    std::vector<std::string_view> modules =
        modules_around(program, sources_of(program, profile.benchmark.entry, report.step, report.device));
    const auto kept = static_cast<size_t>(std::ranges::mismatch(open, modules).in1 - open.begin());
    trace.end_until(1 + kept);
    for (size_t i = kept; i < modules.size(); ++i) trace.begin(modules[i], "module");
    trace.begin(kernel_label(program, profile.benchmark, report), "step",
                step_json(program, profile.benchmark.entry, report));
    trace.advance(report.seconds);
    open = std::move(modules);
  }
  copy_before(profile.benchmark.steps.size());
  return text_of(std::move(trace).finish(), -1);
}

}  // namespace wootz::inspect
