#pragma once

#include "compiler/codegen/kernel_set.hpp"
#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen::cpu {

// C++ for one kernel of a graph that has been through every pass. The same text serves every target.
GeneratedKernel generate(const ir::Graph& graph, const fusion::Kernel& kernel);

// Translation units that define every kernel of the set.
std::vector<std::string> units_of(const KernelSet& kernels);

}  // namespace wootz::codegen::cpu
