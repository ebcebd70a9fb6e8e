#pragma once

#include "compiler/cpu/kernels/vector/isa.hpp"

// Exact operations on bare vectors of f32 or f64, and the tools that the approximations share.
namespace wootz::kernels::math {

using isa::abs;
using isa::floor;
using isa::fma;
using isa::round;
using isa::times_sign;
using isa::trunc;

template <class Mask>
WOOTZ_INLINE bool any(Mask mask) {
  return isa::any<i32>(lane_cast<i32>(mask));
}

// Both keep NaN.
template <class T>
WOOTZ_INLINE Raw<T> at_most(Raw<T> x, T limit) {
  return limit < x ? limit : x;
}
template <class T>
WOOTZ_INLINE Raw<T> at_least(Raw<T> x, T limit) {
  return x < limit ? limit : x;
}

// Binary long division, in which every subtraction is exact. It takes two steps for each bit of the quotient.
template <class T>
[[gnu::noinline]] void reduce_bit_by_bit(Raw<T>& rest, const Raw<T>& divisor) {
  Raw<T> multiple = divisor;
  while (any(multiple * 2 <= rest)) multiple = multiple * 2 <= rest ? multiple * 2 : multiple;
  while (any(divisor <= rest)) {
    rest = multiple <= rest ? rest - multiple : rest;
    multiple = divisor < multiple ? multiple / 2 : multiple;
  }
}

// A quotient of up to 26 bits has exact products with both halves of the divisor, and is at most one too
// large.
template <class T>
WOOTZ_INLINE Raw<T> fmod(Raw<T> a, Raw<T> b) {
  const auto defined = (abs<T>(a) < Format<T>::infinity) & (abs<T>(b) > 0);
  const Raw<T> divisor = defined ? abs<T>(b) : 1;
  Raw<T> rest = defined ? abs<T>(a) : 0;
  const Raw<f64> wide = lane_cast<f64>(divisor);
  const Raw<f64> ratio = lane_cast<f64>(rest) / wide;
  if (__builtin_expect(any((ratio >= 0x1p25) | (wide == Format<f64>::infinity)), false)) {
    Raw<T> copies[] = {rest, divisor};
    reduce_bit_by_bit<T>(copies[0], copies[1]);
    rest = copies[0];
  } else {
    const Raw<f64> quotient = floor<f64>(ratio);
    const Raw<f64> high = same_type<T, f32> ? wide : bit_cast<Raw<f64>>(bits_of<f64>(wide) >> 27 << 27);
    Raw<f64> left = lane_cast<f64>(rest) - quotient * high;
    if constexpr (same_type<T, f64>) left -= quotient * (wide - high);
    rest = lane_cast<T>(left < 0 ? left + wide : left);
  }
  return defined ? times_sign<T>(rest, a) : Format<T>::nan;
}

// Coefficients go from the constant term up. Each is multiplied by `factor` at compile time.
template <class T, int count>
WOOTZ_INLINE Raw<T> polynomial(Raw<T> x, const T (&coefficients)[count], T factor = 1) {
  Raw<T> sum = broadcast(coefficients[count - 1] * factor);
#pragma GCC unroll 32
  for (int i = count - 2; i >= 0; --i) sum = fma<T>(sum, x, broadcast(coefficients[i] * factor));
  return sum;
}

// A number with twice the precision of T, as the sum of its two parts.
template <class T>
struct Extended {
  Raw<T> high, low;
};

template <class T>
WOOTZ_INLINE Extended<T> exact_sum(Raw<T> a, Raw<T> b) {
  const Raw<T> sum = a + b;
  const Raw<T> b_taken = sum - a;
  return {sum, (a - (sum - b_taken)) + (b - b_taken)};
}

// Multiplies the operands' halves, whose products need no rounding, or too little to matter.
template <class T>
WOOTZ_INLINE Extended<T> extended_product(Raw<T> a, Raw<T> b) {
  constexpr Unsigned<T> upper_half = ~Unsigned<T>{0} << (Format<T>::fraction_bits / 2 + 1);
  const auto a_high = bit_cast<Raw<T>>(bits_of<T>(a) & upper_half);
  const auto b_high = bit_cast<Raw<T>>(bits_of<T>(b) & upper_half);
  const Raw<T> a_low = a - a_high;
  const Raw<T> b_low = b - b_high;
  const Raw<T> product = a * b;
  return {product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low};
}

}  // namespace wootz::kernels::math
