#pragma once

#include "frontends/pt2/call.hpp"

namespace wootz::pt2 {

// The operands of a node in an autocast region, cast as PyTorch casts them before it runs the operator.
// Nothing if they stay as they are.
std::optional<Scope> autocast_operands(const FxNode& node, const Scope& scope);

}  // namespace wootz::pt2
