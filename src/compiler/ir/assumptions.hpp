#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// The verifier refuses only what is wrong in every call. This adds a guard for each thing that it had to take
// on trust: that sizes agree, and that accesses stay inside their tensors. It is for modules that the builder
// did not make. Needs a verified module.
void guard_assumptions(Module& module);

}  // namespace wootz::ir
