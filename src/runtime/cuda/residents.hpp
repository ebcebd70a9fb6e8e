#pragma once

#include "runtime/cuda/schedule.hpp"

namespace wootz::runtime::cuda {

// For each stretch of each entry point, where it has to be. One without a reason could be on either device.
using FixedStretches = std::vector<std::vector<std::optional<Reason>>>;

// Fills in the weights and the states that the GPU holds, beside the schedule's working memory.
FixedStretches choose_residents(const runtime::Program& program, const Budget& budget, Schedule& schedule);

}  // namespace wootz::runtime::cuda
