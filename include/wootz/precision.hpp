#pragma once

#include <cstdint>

namespace wootz {

// What the operands of matmuls, convolutions and attention, and embedding tables, are rounded to. Sums, norms
// and softmax stay in float32, and inputs and outputs keep their dtypes.
enum class Precision : uint8_t {
  none,  // The model's own dtypes.
  bfloat16,
  float16,
  int8,
};

}  // namespace wootz
