#include "inspect/report/report.hpp"

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "inspect/names.hpp"
#include "inspect/report/memory_plan.hpp"
#include "inspect/report/source_files.hpp"
#include "runtime/cuda/program.hpp"
#include "runtime/signature.hpp"

// Makes the data that page/model.js reads. What there is much of is in arrays, which that file gives names.

namespace wootz::inspect {
namespace {

using Json = nlohmann::json;

constexpr std::string_view page =
#include "report_page.inc"
    ;

std::string_view status_text(ir::ValueStatus status) {
  switch (status) {
    case ir::ValueStatus::held: return "";
    case ir::ValueStatus::folded: return "folded into constants";
    case ir::ValueStatus::fused: return "fused away";
    case ir::ValueStatus::unused: return "unused";
  }
  unreachable();
}

// Each distinct text once.
class Strings {
 public:
  size_t operator[](std::string_view text) {
    const auto [found, added] = ids_.try_emplace(std::string(text), texts_.size());
    if (added) texts_.push_back(escaped(text));
    return found->second;
  }
  const std::vector<std::string>& all() const { return texts_; }

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, size_t> ids_;
};

Json files_json(const ir::Provenance& provenance) {
  Json files = Json::array();
  for (const auto& [path, file] : source_files(provenance)) {
    files.push_back({{"path", escaped(path)}, {"whole", file.whole}, {"lines", file.lines}});
  }
  return files;
}

Json sources_json(const ir::Graph& graph) {
  const ir::Provenance& provenance = *graph.provenance;
  std::vector<ir::ValueStatus> statuses(provenance.sources().size(), ir::ValueStatus::held);
  for (const ir::SourceValue& value : graph.values) {
    if (value.result == 0) statuses[value.source] = value.place.status;
  }
  Strings strings;
  Json operations = Json::array();
  Json stacks = Json::object();
  for (const ir::SourceOp& source : provenance.sources()) {
    operations.push_back({strings[source.name], strings[source.target], strings[source.module],
                          strings[provenance.location(source)],
                          strings[status_text(statuses[operations.size()])], source.stack});
    Json& stack = stacks[std::to_string(source.stack)];
    if (!stack.is_null()) continue;
    stack = Json::array();
    for (const ir::Frame& frame : provenance.stack(source))
      stack.push_back({strings[frame.file], frame.line});
  }
  return {{"operations", std::move(operations)}, {"stacks", std::move(stacks)}, {"strings", strings.all()}};
}

// The stages follow the first phase and each pass. Later phases leave the IR as it is.
Json phases_json(const compiler::Log& log, const ir::Provenance& provenance, Stages& stages) {
  Json phases = Json::array();
  std::set<std::pair<std::string, std::string>> seen;  // A pass that runs again declines again.
  for (const compiler::Phase& phase : log.phases) {
    Json json = {
        {"name", phase.name}, {"seconds", phase.seconds}, {"nodes", phase.nodes}, {"remarks", Json::array()}};
    if (phases.size() < stages.listing_of_stage().size())
      json["listing"] = stages.listing_of_stage()[phases.size()];
    for (const ir::Remark& remark : phase.remarks) {
      if (!seen.emplace(remark.source, remark.text).second) continue;
      json["remarks"].push_back({stages.source_set(provenance, remark.origin), remark.text});
    }
    phases.push_back(std::move(json));
  }
  return phases;
}

Json table_json(const std::vector<ProfileRow>& rows) {
  Json table = Json::array();
  for (const ProfileRow& row : rows) {
    const auto [seconds, flops, bytes] = row.cost;
    // In whole nanoseconds, operations and bytes, which are shorter.
    table.push_back({escaped(row.name), std::llround(seconds * 1e9), std::llround(flops), std::llround(bytes),
                     row.steps, row.depth, row.sources});
  }
  return table;
}

Json profile_json(const runtime::Entry& entry, const Profile& profile) {
  Json inputs = Json::array();
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    const runtime::Port& port = entry.inputs[i];
    inputs.push_back(escaped(port.name) + ": " + runtime::type_text(port.dtype, profile.benchmark.shapes[i]));
  }
  return {{"inputs", std::move(inputs)},
          {"threads", profile.benchmark.threads},
          {"gpu", escaped(profile.benchmark.hardware.gpu)},
          {"callSeconds", profile.benchmark.quantile(0.5)},
          {"kernels", table_json(profile.kernels)},
          {"modules", table_json(profile.modules)},
          {"lines", table_json(profile.lines)}};
}

// `kernels` gets their labels.
Json steps_json(const runtime::Program& program, const Profile& profile, Strings& kernels) {
  Json steps = Json::array();
  for (const runtime::StepReport& report : profile.benchmark.steps) {
    const StepSources step = sources_of(program, 0, report.step, report.device);
    Json shares = Json::array();
    for (const runtime::Share& share : step.shares) shares.push_back({share.source, share.fraction});
    steps.push_back({kernels[kernel_label(program, profile.benchmark, report)],
                     std::llround(report.seconds * 1e9), step.sources, std::move(shares)});
  }
  return steps;
}

// For each of the CPU's steps, which of the profile's does its work. On a GPU, that is some step of its
// stretch.
std::vector<size_t> profiled_steps(const runtime::Program& program, const Profile& profile) {
  const std::vector<runtime::StepReport>& reports = profile.benchmark.steps;
  std::vector<size_t> profiled(program.entries.front().steps.size());
  std::iota(profiled.begin(), profiled.end(), 0);
  if (!program.cuda || reports.empty()) return profiled;
  size_t first = 0;
  for (const runtime::cuda::Stretch& stretch : program.cuda->entries.front().stretches) {
    const size_t start = std::min(first, reports.size() - 1);
    const size_t count = stretch.on(reports[start].device).size();
    for (size_t i = 0; i < stretch.on_cpu.size(); ++i)
      profiled[stretch.on_cpu.first + i] = start + i * count / stretch.on_cpu.size();
    first += count;
  }
  return profiled;
}

Json memory_json(const MemoryPlan& plan, const std::vector<size_t>& profiled) {
  Json tenants = Json::array();
  for (const auto& [node, offset, bytes, first_step, last_step] : plan.tenants) {
    tenants.push_back({node, offset, bytes, profiled[first_step], profiled[last_step]});
  }
  return {{"arenaBytes", plan.arena_bytes}, {"tenants", std::move(tenants)}};
}

// Only a "<" can end a script element or change how it is read, and JSON has one only inside strings.
std::string as_script(const Json& json) {
  std::string text;
  for (const char c : json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace)) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

Report::Report(ir::Module module, size_t entry, compiler::Options options) {
  std::swap(module.entries.front(), module.entries.at(entry));
  module.entries.resize(1);
  options.observe = [&](const ir::Module& stage) { stages_.add(stage); };
  compiled_ = compiler::compile(std::move(module), options);
}

std::vector<std::string> Report::copied_files() const {
  std::vector<std::string> paths;
  for (const auto& [path, file] : source_files(*compiled_.lowering.module.entries[0].provenance)) {
    if (file.whole) paths.push_back(path);
  }
  return paths;
}

std::string Report::html(std::string_view title, const Profile& profile) {
  const ir::Graph& graph = compiled_.lowering.module.entries.front();
  const runtime::Entry& entry = program().entries.front();
  Strings kernels;
  Json steps = steps_json(program(), profile, kernels);
  Json data = {{"title", escaped(title)},
               {"entry", escaped(entry.name)},
               {"files", files_json(*graph.provenance)},
               {"sources", sources_json(graph)},
               {"phases", phases_json(compiled_.log, *graph.provenance, stages_)},
               {"patterns", stages_.patterns()},
               {"listings", stages_.listings()},
               {"kernels", kernels.all()},
               {"units", compiled_.units},
               {"cudaUnits", compiled_.cuda_units},
               {"steps", std::move(steps)},
               {"memory", memory_json(memory_plan(compiled_, 0, profile.benchmark.shapes),
                                      profiled_steps(program(), profile))},
               {"profile", profile_json(entry, profile)}};
  data["sourceSets"] = stages_.source_sets();  // Last, since remarks add to them.

  constexpr std::string_view mark = "{{data}}";
  return std::string(page).replace(page.find(mark), mark.size(), as_script(data));
}

}  // namespace wootz::inspect
