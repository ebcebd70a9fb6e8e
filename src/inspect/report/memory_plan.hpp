#pragma once

#include "compiler/compile.hpp"
#include "inspect/sample_inputs.hpp"

namespace wootz::inspect {

// A temporary, at its place in the arena.
struct PlacedTemporary {
  ir::NodeId node = ir::no_node;  // Of the lowered graph: the first that is stored there.
  int64_t offset = 0;
  int64_t bytes = 0;
  size_t first_step = 0;
  size_t last_step = 0;
};

struct MemoryPlan {
  int64_t arena_bytes = 0;
  std::vector<PlacedTemporary> tenants;  // In the order of their first steps.
};

// How a call with inputs of these shapes uses its arena.
MemoryPlan memory_plan(const compiler::Compiled& compiled, size_t entry, const std::vector<Extents>& shapes);

}  // namespace wootz::inspect
