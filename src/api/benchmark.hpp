#pragma once

#include "inspect/sample_inputs.hpp"
#include "runtime/model.hpp"

namespace wootz::api {

struct BenchmarkOptions {
  size_t entry = 0;
  // Each has an element for every input. An input with no value is made up, in its shape if it has one.
  std::vector<std::optional<Array>> values;
  std::vector<std::optional<inspect::Extents>> shapes;
  double seconds = 1;
  size_t runs = 0;  // 0: as many as fit in `seconds`, and at least 5.
  bool time_steps = false;
};

// All the steps that run one kernel, in one call.
struct KernelTime {
  uint32_t kernel = 0;    // Into Program::kernels.
  size_t first_step = 0;  // Into Entry::steps.
  size_t steps = 0;
  int64_t tasks = 0;
  double flops = 0;
  double seconds = 0;  // The sum of each step's median.
};

struct Benchmark {
  size_t entry = 0;
  std::vector<inspect::Extents> shapes;
  int threads = 0;
  double flops = 0;
  std::vector<double> seconds;      // Of each call, in increasing order.
  std::vector<KernelTime> kernels;  // Slowest first. Empty unless steps were timed.

  double quantile(double share) const;
};

// Times warm calls into the same output buffers. Steps are timed in further calls, so they do not slow these.
Benchmark benchmark(const std::shared_ptr<const runtime::Model>& model, const BenchmarkOptions& options);

}  // namespace wootz::api
