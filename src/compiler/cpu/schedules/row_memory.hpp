#pragma once

#include "compiler/codegen/idioms.hpp"

namespace wootz::codegen::cpu {

// A float32 value whose row is kept in scratch memory, since computing it again would take longer.
struct KeptValue {
  ir::NodeId id;
  bool spans_rows = false;  // The next row has the same values. Otherwise it is for later sweeps of this one.
};

// For a kernel whose rows lie along its last axis. `sweeps` has what each sweep reduces or stores.
std::vector<KeptValue> choose_kept_values(const ir::Graph& graph, const ir::Kernel& kernel,
                                          const std::vector<std::vector<ir::NodeId>>& sweeps);

}  // namespace wootz::codegen::cpu
