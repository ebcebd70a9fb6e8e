#pragma once

#include "compiler/plan/buffers.hpp"
#include "runtime/cuda/program.hpp"

// A split point is a place in each device's steps at which both hold the same live values, in memory of the
// same kind. They are found by comparing the two finished plans. So a pass that makes the lowerings differ
// can cost a split point, but never a wrong result.

namespace wootz::plan {

// One device's plan for an entry point.
struct DevicePlan {
  const std::vector<StepMemory>& steps;
  const Buffers& buffers;
  const std::vector<uint32_t>& numbers;  // Of its nodes, from number_values().
};

struct SplitPoints {
  std::vector<runtime::cuda::Stretch> stretches;
  // For each of the GPU's buffers, the CPU's that it is, or no_buffer. A temporary has one only if it
  // outlives a stretch.
  std::vector<uint32_t> cpu_buffers;
};

SplitPoints find_split_points(const DevicePlan& on_cpu, const DevicePlan& on_gpu);

}  // namespace wootz::plan
