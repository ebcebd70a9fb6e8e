#pragma once

#include "compiler/ir/graph.hpp"

// The passes that only a CPU uses. See compiler/passes/passes.hpp.

namespace wootz::passes::cpu {

// Needs folded scales. Gives 3 x 3 convolutions with constant weights Winograd's form, where that is quicker.
// It rounds more, and an infinity or a NaN in the image spoils a whole tile. 16-bit filters stay as they are,
// and each call transforms them.
std::optional<ir::Graph> winograd(const ir::Graph& graph);

}  // namespace wootz::passes::cpu
