#pragma once

#include "compiler/passes/pass.hpp"

namespace wootz::precision {

// The one pass that changes what a graph computes, and only if the context has a request. It must follow the
// passes that scale or merge weights, so that they are rounded once, and precede their packing. Afterwards
// products, attention and embedding tables have the narrow operands that docs/guides/precision.md describes.
std::optional<ir::Graph> narrow_precision(const ir::Graph& original, const passes::PassContext& context);

// The pass starts with this, and its request's functions are given the result. Scaled and merged weights
// become constants, in the order that their parts have in memory. Doing it again changes nothing.
ir::Graph with_folded_weights(const ir::Graph& graph);

}  // namespace wootz::precision
