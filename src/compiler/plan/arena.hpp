#pragma once

#include "compiler/ir/size.hpp"

namespace wootz::plan {

struct Lifetime {
  ir::Size bytes;
  size_t first_step = 0;
  size_t last_step = 0;
};

// Temporaries that are never alive together share a slot. A slot is as large as the largest of its tenants,
// which a call works out from its own sizes, so one plan serves every shape.
struct Slots {
  std::vector<size_t> slot_of;               // For each lifetime.
  std::vector<std::vector<ir::Size>> bytes;  // For each slot, the sizes that it must hold.
};

Slots assign_slots(const std::vector<Lifetime>& lifetimes);

}  // namespace wootz::plan
