#pragma once

#include "base/dtype.hpp"

namespace wootz::ir {

// Whether an int32 Matmul can read operands of these dtypes without a conversion.
constexpr bool multiplies_bytes(DType left, DType right) {
  return (left == DType::i8 || left == DType::u8) && right == DType::i8;
}

}  // namespace wootz::ir
