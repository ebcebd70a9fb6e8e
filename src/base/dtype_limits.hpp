#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "base/dtype.hpp"

namespace wootz {

// These two take an integer dtype.
inline int64_t smallest_integer(DType dtype) {
  return dtype == DType::u8 ? 0 : INT64_MIN >> (64 - 8 * byte_size(dtype));
}
inline int64_t largest_integer(DType dtype) {
  return dtype == DType::u8 ? UINT8_MAX : ~smallest_integer(dtype);
}

// Of a floating-point dtype.
inline double largest_finite(DType dtype) {
  if (is_half(dtype)) return dtype == DType::f16 ? 0x1.ffcp15 : 0x1.fep127;
  return dtype == DType::f32 ? FLT_MAX : DBL_MAX;
}

// Whether `value` converts to `dtype` without overflow. It may still be rounded or truncated.
inline bool fits(DType dtype, double value) {
  if (is_float(dtype)) return !std::isfinite(value) || std::abs(value) <= largest_finite(dtype);
  return dtype == DType::boolean || (static_cast<double>(smallest_integer(dtype)) <= value &&
                                     value < static_cast<double>(largest_integer(dtype)) + 1);
}

}  // namespace wootz
