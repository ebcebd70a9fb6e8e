#pragma once

#include "compiler/passes/patterns/context.hpp"

// Each pattern is given every node, and takes constant time. If it ends at that node, it gives the node's
// elements in row-major order, in any shape. It builds nothing unless it matches.
//
// What is not here needs no pattern, since it fuses into the same work as its composite: GELU's factors in
// any order, its tanh form, and norms that multiply by a reciprocal.

namespace wootz::passes::patterns {

using Replacement = std::optional<ops::Value>;

// softmax(q k^T, with scales and masks) v becomes the primitive.
Replacement attention(Context& context, ir::NodeId id);
// A batch of products with the same weights is one product of all the rows.
Replacement linear(Context& context, ir::NodeId id);
// These two divide once for each row. The second also takes a variance in float32, as layer_norm does.
Replacement softmax(Context& context, ir::NodeId id);
Replacement norm(Context& context, ir::NodeId id);
// erf(x / sqrt(2)) multiplies instead.
Replacement gelu(Context& context, ir::NodeId id);
// x * sigmoid(x) is one division.
Replacement silu(Context& context, ir::NodeId id);
// RoPE's concat(-second half, first half) is read through a view, so that the whole rotation is one kernel.
Replacement rotated_halves(Context& context, ir::NodeId id);

}  // namespace wootz::passes::patterns
