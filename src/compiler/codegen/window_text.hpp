#pragma once

#include "compiler/codegen/writer.hpp"

namespace wootz::codegen {

// The fields `down` and `across` of a convolution's shape, each a kernels::WindowAxis.
void write_window_axes(Writer& writer, const ir::Graph& graph, ir::NodeId conv);

}  // namespace wootz::codegen
