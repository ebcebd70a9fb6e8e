#pragma once

#include <map>
#include <optional>

#include "runtime/cuda/program.hpp"
#include "runtime/program.hpp"

namespace wootz::inspect {

// What a context takes to call an entry point, besides state, inputs and outputs.
struct WorkingMemory {
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
};

// With every axis of the inputs at one end of its range. Nothing if there is no such end, or if the sizes
// cannot be worked out there.
std::optional<WorkingMemory> working_memory(const runtime::Entry& entry, int64_t runtime::Axis::* end);

// For a few numbers of threads, the share of their time that they work during the steps that multiply, if
// every operation takes as long as any other. Empty if a size can vary, or if there is no such step.
std::map<int, double> thread_balances(const runtime::Entry& entry);

size_t weight_bytes(const runtime::Program& program);
size_t code_bytes(const runtime::cuda::Code& code);
size_t state_bytes(const runtime::Program& program);

}  // namespace wootz::inspect
