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

size_t state_bytes(const runtime::Program& program);

}  // namespace wootz::api
