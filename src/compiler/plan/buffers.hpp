#pragma once

#include "compiler/plan/size_table.hpp"

namespace wootz::plan {

class ProgramBuilder;

// The memory that a step of either device works on.
struct StepMemory {
  std::vector<ir::NodeId> touched;  // Read or written. Never views.
  std::vector<ir::NodeId> results;
};

inline constexpr uint32_t no_buffer = UINT32_MAX;

struct Buffers {
  std::vector<runtime::Buffer> list;
  std::vector<ir::NodeId> owners;            // For each of the list, the node that first holds it.
  std::vector<uint32_t> of_node;             // Into the list, or no_buffer for a node that no step touches.
  std::vector<runtime::SizeId> arena_bytes;  // For each stage of the size table.
};

// Gives memory to all that the steps touch. Results are computed straight into the caller's outputs, and an
// Update shares the memory of its base.
Buffers assign_buffers(const ir::Graph& graph, const std::vector<StepMemory>& steps, SizeTable& sizes,
                       ProgramBuilder& program);

}  // namespace wootz::plan
