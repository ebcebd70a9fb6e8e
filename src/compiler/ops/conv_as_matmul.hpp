#pragma once

#include "compiler/ops/builder.hpp"

namespace wootz::ops {

// What a Conv gives for these operands, in any numeric dtype, from a copy of each window and a Matmul.
Value conv_as_matmul(Value image, Value matrices, const Window& window);

}  // namespace wootz::ops
