#include "inspect/profile/benchmark.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "runtime/cpu/thread_count.hpp"

namespace wootz::inspect {
namespace {

using Clock = std::chrono::steady_clock;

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

// Gathers the reports that each call gives in the same order.
template <class Report>
class Medians {
 public:
  void start_call() { next_ = 0; }

  void add(const Report& report) {
    if (next_ == reports_.size()) {
      reports_.push_back(report);
      times_.emplace_back();
    }
    times_[next_++].push_back(report.seconds);
  }

  std::vector<Report> finish() && {
    for (size_t i = 0; i < reports_.size(); ++i) {
      std::ranges::sort(times_[i]);
      reports_[i].seconds = quantile_of(times_[i], 0.5);
    }
    return std::move(reports_);
  }

 private:
  std::vector<Report> reports_;
  std::vector<std::vector<double>> times_;
  size_t next_ = 0;
};

// One call that can be repeated. Construction makes it once.
class RepeatedCall {
 public:
  RepeatedCall(const std::shared_ptr<const runtime::Model>& model, size_t entry, std::vector<Array> inputs)
      : context_(model), entry_(entry), inputs_(std::move(inputs)) {
    for (const Array& input : inputs_) views_.push_back(TensorView::of(input));
    outputs_ = context_.run(entry_, views_);
    for (const Array& output : outputs_) addresses_.push_back(output.bytes.mutable_data());
    caller_.allocate = [this](size_t index, std::span<const int64_t> shape) {
      Array& output = outputs_[index];
      if (!std::ranges::equal(output.shape, shape))
        output = Array::allocate(output.dtype, {shape.begin(), shape.end()});
      return output.bytes.mutable_data();
    };
  }

  double time() {
    const Clock::time_point start = Clock::now();
    context_.output_shapes(entry_, views_);
    context_.execute(entry_, views_, addresses_, caller_);
    return seconds_since(start);
  }

  // Gives the benchmark its steps and copies.
  void time_parts(size_t calls, Benchmark& benchmark) {
    Medians<runtime::StepReport> steps;
    Medians<runtime::CopyReport> copies;
    context_.observe_steps([&](const runtime::StepReport& report) { steps.add(report); });
    context_.observe_copies([&](const runtime::CopyReport& report) { copies.add(report); });
    for (size_t call = 0; call < calls; ++call) {
      steps.start_call();
      copies.start_call();
      time();
    }
    context_.observe_steps({});
    context_.observe_copies({});
    benchmark.steps = std::move(steps).finish();
    benchmark.copies = std::move(copies).finish();
  }

 private:
  runtime::Context context_;
  size_t entry_;
  std::vector<Array> inputs_, outputs_;
  std::vector<TensorView> views_;
  std::vector<void*> addresses_;
  runtime::Caller caller_;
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
  Benchmark result = {
      .entry = options.entry, .threads = runtime::thread_count(), .hardware = Hardware::of(*model)};
  for (const Array& input : inputs) result.shapes.push_back(input.shape);
  RepeatedCall call(model, options.entry, inputs);
  const double seconds = options.runs > 0 ? 0 : options.seconds;
  time_calls(call, 1, seconds / 5);  // Warms up.
  result.seconds = time_calls(call, options.runs > 0 ? options.runs : 5, seconds);

  constexpr size_t most_timed_calls = 1000;
  call.time_parts(options.time_steps ? std::min(result.seconds.size(), most_timed_calls) : 1, result);
  for (const runtime::StepReport& step : result.steps) result.flops += static_cast<double>(step.flops);
  return result;
}

}  // namespace wootz::inspect
