#pragma once

#include "runtime/cuda/program.hpp"

// Brings what earlier releases wrote into today's form, before it is validated.

namespace wootz::runtime {

// For a package without the feature "cuda_stretches". Its GPU has one step for each of the CPU's, over the
// same buffers, so each step is a stretch of its own.
void add_stretches(cuda::Program& on_gpu, const std::vector<Entry>& entries);

}  // namespace wootz::runtime
