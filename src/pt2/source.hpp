#pragma once

#include "ir/provenance.hpp"
#include "pt2/schema.hpp"

namespace wootz::pt2 {

// Records a node's name, module and Python stack.
ir::Origin add_source(ir::Provenance& provenance, const FxNode& node);

}  // namespace wootz::pt2
