#include "inspect/profile/profile.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/format.hpp"
#include "inspect/names.hpp"

namespace wootz::inspect {
namespace {

constexpr uint32_t no_source = UINT32_MAX;

// Adds up shares of steps by name. The names must outlive it.
class Tally {
 public:
  size_t row_for(std::string_view name) {
    const auto [found, added] = by_name_.try_emplace(name, rows_.size());
    if (added) {
      rows_.push_back({std::string(name)});
      last_steps_.push_back(SIZE_MAX);
    }
    return found->second;
  }

  // Steps come in order.
  ProfileRow& add(size_t row, size_t step, const Cost& cost, uint32_t source) {
    rows_[row].cost += cost;
    if (std::exchange(last_steps_[row], step) != step) ++rows_[row].steps;
    if (source != no_source) rows_[row].sources.push_back(source);
    return rows_[row];
  }

  std::vector<ProfileRow> finish() && {
    for (ProfileRow& row : rows_) {
      std::ranges::sort(row.sources);
      row.sources.erase(std::ranges::unique(row.sources).begin(), row.sources.end());
    }
    return std::move(rows_);
  }

 private:
  std::vector<ProfileRow> rows_;
  std::vector<size_t> last_steps_;
  std::unordered_map<std::string_view, size_t> by_name_;
};

// Calls visit(step, cost, source) for each share of each step. Steps are numbered as they ran.
template <class Visit>
void for_each_share(const runtime::Program& program, const Benchmark& benchmark, const Visit& visit) {
  for (size_t step = 0; step < benchmark.steps.size(); ++step) {
    const runtime::StepReport& report = benchmark.steps[step];
    const std::vector<runtime::Share>& shares =
        sources_of(program, benchmark.entry, report.step, report.device).shares;
    double whole = 0;  // The fractions were rounded to float.
    for (const runtime::Share& share : shares) whole += share.fraction;
    if (whole == 0) {
      visit(step, Cost::of(report), no_source);
      continue;
    }
    for (const runtime::Share& share : shares) {
      visit(step, Cost::of(report) * (share.fraction / whole), share.source);
    }
  }
}

double seconds_of(const ProfileRow& row) { return row.cost.seconds; }

// `name_of` takes a step and a source.
template <class NameOf>
std::vector<ProfileRow> flat_table(const runtime::Program& program, const Benchmark& benchmark,
                                   const NameOf& name_of) {
  Tally tally;
  for_each_share(program, benchmark, [&](size_t step, const Cost& cost, uint32_t source) {
    tally.add(tally.row_for(name_of(step, source)), step, cost, source);
  });
  std::vector<ProfileRow> rows = std::move(tally).finish();
  std::ranges::sort(rows, std::greater(), seconds_of);
  return rows;
}

// Each row and then its children, slowest first. Row 0 is the root.
std::vector<ProfileRow> in_tree_order(std::vector<ProfileRow> rows, const std::vector<size_t>& parents) {
  std::vector<std::vector<size_t>> children(rows.size());
  for (size_t row = 1; row < rows.size(); ++row) children[parents[row]].push_back(row);
  std::vector<ProfileRow> ordered;
  for (std::vector<size_t> pending = {0}; !pending.empty();) {
    const size_t row = pending.back();
    pending.pop_back();
    std::ranges::sort(children[row], {}, [&](size_t child) { return seconds_of(rows[child]); });
    for (const size_t child : children[row]) {
      rows[child].depth = rows[row].depth + 1;
      pending.push_back(child);
    }
    ordered.push_back(std::move(rows[row]));
  }
  return ordered;
}

std::vector<ProfileRow> module_table(const runtime::Program& program, const Benchmark& benchmark) {
  Tally tally;
  std::vector<size_t> parents = {tally.row_for("")};
  for_each_share(program, benchmark, [&](size_t step, const Cost& cost, uint32_t source) {
    size_t row = 0;
    if (source != no_source) {
      for (const std::string_view path : module_ancestry(program.sources[source].module)) {
        tally.add(row, step, cost, no_source);
        const size_t parent = std::exchange(row, tally.row_for(path));
        if (row == parents.size()) parents.push_back(parent);
      }
    }
    tally.add(row, step, cost, source).own_seconds += cost.seconds;
  });
  return in_tree_order(std::move(tally).finish(), parents);
}

}  // namespace

Cost Cost::of(const runtime::StepReport& step) {
  return {step.seconds, static_cast<double>(step.flops), static_cast<double>(step.bytes)};
}

Cost& Cost::operator+=(const Cost& other) {
  return *this = {seconds + other.seconds, flops + other.flops, bytes + other.bytes};
}

Cost operator*(const Cost& cost, double fraction) {
  return {cost.seconds * fraction, cost.flops * fraction, cost.bytes * fraction};
}

std::vector<std::string_view> module_ancestry(std::string_view path) {
  constexpr size_t deepest = 64;  // Each ancestor repeats the path, which may be of any length.
  std::vector<std::string_view> paths;
  for (size_t end = 0; end < path.size();) {
    end = paths.size() + 1 < deepest ? path.find('.', end + 1) : std::string_view::npos;
    paths.push_back(path.substr(0, end));
  }
  return paths;
}

std::string kernel_label(const runtime::Program& program, const Benchmark& benchmark,
                         const runtime::StepReport& step) {
  const std::string name = kernel_name(program, benchmark.entry, step.step, step.device);
  return benchmark.hardware.gpu.empty() ? name : fmt::format("{}: {}", device_text(step.device), name);
}

Profile make_profile(const runtime::Program& program, Benchmark benchmark) {
  Profile profile;
  for (const runtime::StepReport& step : benchmark.steps) profile.total += Cost::of(step);
  std::vector<std::string> kernels;
  for (const runtime::StepReport& step : benchmark.steps)
    kernels.push_back(kernel_label(program, benchmark, step));
  profile.kernels =
      flat_table(program, benchmark, [&](size_t step, uint32_t) { return std::string_view(kernels[step]); });
  profile.modules = module_table(program, benchmark);
  profile.lines = flat_table(program, benchmark, [&](size_t, uint32_t source) {
    return source == no_source ? std::string_view() : std::string_view(program.sources[source].location);
  });
  profile.benchmark = std::move(benchmark);
  return profile;
}

Profile profile(const std::shared_ptr<const runtime::Model>& model, BenchmarkOptions options) {
  options.time_steps = true;
  return make_profile(model->program(), benchmark(model, options));
}

}  // namespace wootz::inspect
