#pragma once

#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::passes {

// The layer that a step counts as part of: that of the node that leads it, or else the one that has all its
// nodes.
std::optional<ir::LayerMark> layer_of(const ir::Graph& graph, const fusion::Kernel& kernel);

}  // namespace wootz::passes
