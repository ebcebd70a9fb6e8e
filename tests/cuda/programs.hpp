#pragma once

#include <gmock/gmock.h>

#include "compiler/compile.hpp"
#include "compiler/ops/builder.hpp"
#include "cuda/standin/standin.hpp"
#include "runtime/context.hpp"
#include "runtime/cuda/model.hpp"

// Small programs for two devices, and ways to place them.

namespace wootz::test {

inline runtime::Program compile_for_both(std::vector<ir::Graph> entries) {
  for (size_t i = 0; i < entries.size(); ++i) entries[i].name = fmt::format("entry{}", i);
  return compiler::compile({std::move(entries)}, {.cuda_chips = {90}}).program;
}

inline std::shared_ptr<runtime::Model> on_gpu(const runtime::Program& program,
                                              std::optional<int64_t> bytes = {}) {
  return std::make_shared<runtime::Model>(
      program, runtime::DeviceRequest{.kind = runtime::DeviceRequest::Kind::cuda, .gpu_bytes = bytes});
}

// The program, as if the GPU had no kernel for some steps.
inline runtime::Program refusing(runtime::Program program,
                                 const std::function<bool(size_t step)>& is_refused) {
  runtime::cuda::Program changed = *program.cuda;
  for (runtime::cuda::Entry& entry : changed.entries) {
    for (size_t step = 0; step < entry.steps.size(); ++step) {
      if (is_refused(step)) entry.steps[step].refusal = "a test says so";
    }
  }
  program.cuda = std::make_shared<const runtime::cuda::Program>(std::move(changed));
  return program;
}

// A letter for each step: "ccgg".
inline std::string devices_of(const runtime::cuda::EntrySchedule& entry) {
  std::string letters;
  for (size_t step = 0; step < entry.reasons.size(); ++step)
    letters += entry.device(step) == Device::cpu ? 'c' : 'g';
  return letters;
}

// How much one of the stand-in's counts grows while `action` runs.
inline int64_t counted(int64_t standin::Counts::* count, const std::function<void()>& action) {
  const int64_t before = standin_counts()->*count;
  action();
  return standin_counts()->*count - before;
}

}  // namespace wootz::test
