#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::pt2 {

// PyTorch raises for an index out of range, or an integer division by zero, even if nothing uses the result.
// The passes drop such an operation with its check, so this gives it an assertion that stays.
ir::Graph keep_unused_checks(ir::Graph graph);

}  // namespace wootz::pt2
