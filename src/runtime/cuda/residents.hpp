#pragma once

#include "runtime/cuda/schedule.hpp"

namespace wootz::runtime::cuda {

// For each step of each entry point, where it has to be. A step without a reason could be on either device.
using FixedSteps = std::vector<std::vector<std::optional<Reason>>>;

// Fills in the weights and the states that the GPU holds, beside the schedule's working memory.
FixedSteps choose_residents(const runtime::Program& program, const Budget& budget, Schedule& schedule);

}  // namespace wootz::runtime::cuda
