#pragma once

#include "compiler/ir/provenance.hpp"
#include "frontends/pt2/schema.hpp"

namespace wootz::pt2 {

// Records a node's name, module and Python stack.
// One without a stack of its own gets that of `caller`, which runs its subgraph.
ir::Origin add_source(ir::Provenance& provenance, const FxNode& node, ir::Origin caller);

}  // namespace wootz::pt2
