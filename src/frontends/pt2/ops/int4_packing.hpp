#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::pt2 {

// uint8 [depth, outputs], from the uint8 [outputs, depth / 2] of aten._convert_weight_to_int4pack_for_cpu.
// Its layout depends on the CPU, and an export does not record it. Like PyTorch, this takes it to be this
// machine's.
ops::Value unpack_int4(ops::Value packed);

}  // namespace wootz::pt2
