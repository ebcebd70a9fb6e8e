#pragma once

#include <optional>

#include "runtime/program.hpp"

namespace wootz::api {

// What a context takes to call an entry point, besides state, inputs and outputs.
struct WorkingMemory {
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // For each thread.
};

// With every axis of the inputs at one end of its range. Nothing if there is no such end, or if the sizes
// cannot be worked out there.
std::optional<WorkingMemory> working_memory(const runtime::Entry& entry, int64_t runtime::Axis::* end);

// The thread counts that `inspect` gives the next figure for.
inline constexpr int shown_thread_counts[] = {2, 16, 64};

// The share of their time that so many threads work during the steps that multiply, if every operation takes
// as long as any other. Nothing if a size can vary, or if there is no such step.
std::optional<double> thread_balance(const runtime::Entry& entry, int threads);

size_t state_bytes(const runtime::Program& program);

}  // namespace wootz::api
