#pragma once

#include "compiler/codegen/generated_kernel.hpp"
#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen {

// Fills in the label, the module and the sources, for people who read the code or a profile.
void name_kernel(const ir::Graph& graph, const fusion::Kernel& kernel, GeneratedKernel& generated);

}  // namespace wootz::codegen
