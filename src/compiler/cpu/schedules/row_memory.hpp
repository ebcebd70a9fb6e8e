#pragma once

#include "compiler/codegen/loop_analysis.hpp"

namespace wootz::codegen::cpu {

// A float32 value whose row is kept in scratch memory, since computing it again would take longer.
struct KeptValue {
  ir::NodeId id;
  // Whether the next row has the same values, and so reads them too. If not, only this row's later sweeps do.
  bool spans_rows = false;
};

// For a kernel whose rows lie along its last axis.
std::vector<KeptValue> choose_kept_values(const ir::Graph& graph, const fusion::Kernel& kernel,
                                          const LoopAnalysis& loops);

}  // namespace wootz::codegen::cpu
