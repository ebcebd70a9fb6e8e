#pragma once

#include "inspect/profile/hardware.hpp"
#include "inspect/sample_inputs.hpp"
#include "runtime/context.hpp"

namespace wootz::inspect {

struct BenchmarkOptions {
  size_t entry = 0;
  // Each has an element for every input. An input with no value is made up, in its shape if it has one.
  std::vector<std::optional<Array>> values;
  std::vector<std::optional<Extents>> shapes;
  double seconds = 1;
  size_t runs = 0;  // 0: as many as fit in `seconds`, and at least 5.
  // Otherwise the steps are timed only once.
  bool time_steps = false;
};

struct Benchmark {
  size_t entry = 0;
  std::vector<Extents> shapes;
  int threads = 0;
  Hardware hardware;
  double flops = 0;
  std::vector<double> seconds;              // Of each call, in increasing order.
  std::vector<runtime::StepReport> steps;   // Each with its median time.
  std::vector<runtime::CopyReport> copies;  // The same.

  double quantile(double share) const;
};

// Times warm calls into the same output buffers. Steps are timed in further calls, so they do not slow these.
Benchmark benchmark(const std::shared_ptr<const runtime::Model>& model, const BenchmarkOptions& options);

// Both end with a newline and are safe to show on a terminal. See docs/reference/command.md.
std::string describe(const runtime::Program& program, const Benchmark& benchmark);
std::string describe_as_json(const runtime::Program& program, const Benchmark& benchmark);

}  // namespace wootz::inspect
