#pragma once

#include "compiler/codegen/kernel_set.hpp"
#include "compiler/cuda/generated_step.hpp"
#include "compiler/fusion/kernel_shape.hpp"

namespace wootz::codegen::cuda {

// Puts its kernels in the set, unless it refuses.
GeneratedStep generate(const ir::Graph& graph, const fusion::Kernel& fused, KernelSet& kernels);

// Translation units that define every kernel of the set, in the order of KernelSet::unit_of, and then the
// executor's own.
std::vector<std::string> units_of(const KernelSet& kernels);

}  // namespace wootz::codegen::cuda
