#pragma once

#include "codegen/generated_kernel.hpp"
#include "ir/kernel_shape.hpp"

namespace wootz::codegen::cpu {

// C++ for one kernel of a graph that has been through every pass. The same text serves every target.
GeneratedKernel generate(const ir::Graph& graph, const ir::Kernel& kernel);

}  // namespace wootz::codegen::cpu
