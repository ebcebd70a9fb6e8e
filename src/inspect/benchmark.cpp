#include "inspect/benchmark.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "runtime/thread_count.hpp"

namespace wootz::inspect {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::StepReport;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Of sorted values, interpolating between neighbours.
double quantile_of(const std::vector<double>& values, double share) {
  const double position = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

// One call that can be repeated. Construction makes it once.
class RepeatedCall {
 public:
  RepeatedCall(const std::shared_ptr<const runtime::Model>& model, size_t entry, std::vector<Array> inputs)
      : context_(model), entry_(entry), inputs_(std::move(inputs)) {
    for (const Array& input : inputs_) views_.push_back(runtime::TensorView::of(input));
    outputs_ = context_.run(entry_, views_);
    for (const Array& output : outputs_) addresses_.push_back(output.bytes.mutable_data());
  }

  double time() {
    const Clock::time_point start = Clock::now();
    context_.run(entry_, views_, addresses_);
    return seconds_since(start);
  }

  // Each step's report, with its median time.
  std::vector<StepReport> time_steps(size_t calls) {
    std::vector<StepReport> reports(context_.model().program().entries[entry_].steps.size());
    std::vector<std::vector<double>> times(reports.size());
    context_.observe_steps([&](const StepReport& report) {
      reports[report.step] = report;
      times[report.step].push_back(report.seconds);
    });
    for (size_t call = 0; call < calls; ++call) time();
    context_.observe_steps({});
    for (size_t step = 0; step < reports.size(); ++step) {
      std::ranges::sort(times[step]);
      reports[step].seconds = quantile_of(times[step], 0.5);
    }
    return reports;
  }

 private:
  runtime::Context context_;
  size_t entry_;
  std::vector<Array> inputs_, outputs_;
  std::vector<runtime::TensorView> views_;
  std::vector<void*> addresses_;
};

std::vector<double> time_calls(RepeatedCall& call, size_t runs, double seconds) {
  constexpr size_t max_runs = 10'000'000;  // Bounds the memory for a model that takes nanoseconds.
  std::vector<double> times;
  const Clock::time_point start = Clock::now();
  while (times.size() < runs || (seconds_since(start) < seconds && times.size() < max_runs)) {
    times.push_back(call.time());
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace

double Benchmark::quantile(double share) const { return quantile_of(seconds, share); }

Benchmark benchmark(const std::shared_ptr<const runtime::Model>& model, const BenchmarkOptions& options) {
  const std::vector<Array> inputs = complete_inputs(model, options.entry, options.values, options.shapes);
  Benchmark result = {.entry = options.entry, .threads = runtime::thread_count()};
  for (const Array& input : inputs) result.shapes.push_back(input.shape);
  RepeatedCall call(model, options.entry, inputs);
  const double seconds = options.runs > 0 ? 0 : options.seconds;
  time_calls(call, 1, seconds / 5);  // Warms up.
  result.seconds = time_calls(call, options.runs > 0 ? options.runs : 5, seconds);

  constexpr size_t most_timed_calls = 1000;
  result.steps = call.time_steps(options.time_steps ? std::min(result.seconds.size(), most_timed_calls) : 1);
  for (const StepReport& step : result.steps) result.flops += static_cast<double>(step.flops);
  return result;
}

}  // namespace wootz::inspect
