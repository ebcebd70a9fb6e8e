#pragma once

#include "compiler/passes/pass.hpp"

// The passes that suit a graph to a CPU's kernels. See compiler/passes/passes.hpp.

namespace wootz::passes::cpu {

// Needs folded scales. Gives 3 x 3 convolutions with constant weights Winograd's form, where that is quicker.
// It rounds more, and an infinity or a NaN in the image spoils a whole tile. 16-bit filters stay as they are,
// and each call transforms them.
std::optional<ir::Graph> winograd(const ir::Graph& graph);

// Needs a chosen layout. Writes a short 1-D depthwise convolution over dense sequences as a sum of shifted
// views, so that its lanes lie along them and nothing is transposed.
std::optional<ir::Graph> unroll_depthwise(const ir::Graph& graph);

// Needs a chosen layout. Writes a float32 convolution with very few filters as dot products, whose lanes lie
// along the channels. A panel of filters would be nearly all padding.
std::optional<ir::Graph> reduce_thin_convolutions(const ir::Graph& graph);

// Needs narrowed products, and does nothing unless the user asked for a precision. Makes activations and
// roundings rough where their results reach only operands of eight significant bits or fewer.
std::optional<ir::Graph> roughen(const ir::Graph& graph, const PassContext& context);

}  // namespace wootz::passes::cpu
