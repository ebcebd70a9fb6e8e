#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "base/dtype.hpp"

namespace wootz {

// `value` as float16 or bfloat16, rounded to the nearest, with halves going to the even neighbour.
inline uint16_t to_half_bits(DType dtype, float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto shift_rounding = [](uint32_t number, int count) {
    return (number + (1U << (count - 1)) - 1 + (number >> count & 1)) >> count;
  };
  if (dtype == DType::bf16) return std::isnan(value) ? 0x7fc0 : shift_rounding(bits, 16);

  const uint32_t sign = bits >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520.0F) return sign | 0x7c00;
  // A subnormal is a count of steps of 2^-24.
  if (magnitude < 0x1p-14F) return sign | static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F));
  return sign | shift_rounding((bits & 0x7fffffff) - ((127 - 15) << 23), 13);
}

// The same for a double, which is rounded only once. On its way it is truncated to a float whose last bit is
// set if anything was lost, so that it cannot be taken for a half between two neighbours.
inline uint16_t to_half_bits(DType dtype, double value) {
  const auto nearest = static_cast<float>(value);
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::fabs(nearest) > std::fabs(value) ? 1 : 0);
  return to_half_bits(dtype, std::bit_cast<float>(truncated | (nearest != value ? 1 : 0)));
}

// Whether one operation does it. The other conversions of 16-bit floats go through float32, as in PyTorch.
inline bool converts_directly(DType from, DType to) {
  if (is_half(from)) return to == DType::f32;
  return !is_half(to) || is_float(from);
}

// Exact.
inline float from_half_bits(DType dtype, uint16_t bits) {
  if (dtype == DType::bf16) return std::bit_cast<float>(uint32_t{bits} << 16);

  const uint32_t exponent = bits >> 10 & 0x1f;
  const uint32_t fraction = bits & 0x3ff;
  const uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace wootz
