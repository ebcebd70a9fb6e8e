#pragma once

#include "compiler/plan/program_builder.hpp"
#include "compiler/plan/size_table.hpp"

namespace wootz::plan {

struct Buffers {
  std::vector<runtime::Buffer> list;
  std::vector<ir::NodeId> owners;            // For each of the list, the node that first holds it.
  std::vector<uint32_t> of_node;             // Into the list, for each node that a launch reads or writes.
  std::vector<runtime::SizeId> arena_bytes;  // For each stage of the size table.
};

// Gives memory to all that the launches touch. Results are computed straight into the caller's outputs, and
// an Update shares the memory of its base.
Buffers assign_buffers(const ir::Graph& graph, const std::vector<CpuStep>& launches, SizeTable& sizes,
                       ProgramBuilder& program);

}  // namespace wootz::plan
