#pragma once

#include "compiler/cpu/kernels/math/basics.hpp"
#include "compiler/cpu/kernels/math/coefficients.hpp"

namespace wootz::kernels::math {

// x = 2^n (1 + f) exactly, with 1 + f between the square roots of 1/2 and 2.
template <class T>
struct LogArgument {
  Raw<T> n, f;
};

// For a positive, finite x.
template <class T>
WOOTZ_INLINE LogArgument<T> split_exponent(Raw<T> x) {
  using F = Format<T>;
  constexpr auto one = __builtin_bit_cast(Unsigned<T>, T{1});
  constexpr auto lowest = __builtin_bit_cast(Unsigned<T>, Coefficients<T>::sqrt_half);
  constexpr auto rounder = __builtin_bit_cast(Unsigned<T>, F::rounder);
  const auto subnormal = x < F::smallest_normal;
  const Raw<Unsigned<T>> bits = bits_of<T>(subnormal ? x * F::first_whole : x);
  const Raw<Unsigned<T>> exponent = (bits + (one - lowest)) >> F::fraction_bits;
  const Raw<T> n = bit_cast<Raw<T>>(exponent + rounder) - (F::rounder + F::bias);
  return {subnormal ? n - F::fraction_bits : n,
          bit_cast<Raw<T>>(bits - (exponent << F::fraction_bits) + one) - 1};
}

// log(x) + correction, for a correction near the rounding error of 1.
template <class T>
WOOTZ_INLINE Raw<T> corrected_log(Raw<T> x, Raw<T> correction) {
  using C = Coefficients<T>;
  const auto [n, f] = split_exponent<T>(x);
  // log(1 + f) = 2 atanh(s) = 2 s + s odd_terms, and 2 s = f - s f, so the leading term is exact.
  const Raw<T> s = f / (f + 2);
  const Raw<T> odd_terms = s * s * polynomial(s * s, C::log);
  const Raw<T> rest = fma<T>(s, odd_terms - f, fma<T>(n, broadcast(C::ln2[1]), correction));
  const Raw<T> result = fma<T>(n, broadcast(C::ln2[0]), f + rest);
  const Raw<T> special = x == 0 ? -Format<T>::infinity : x < 0 ? Format<T>::nan : x;
  return ((x > 0) & (x < Format<T>::infinity)) ? result : special;
}

template <class T>
WOOTZ_INLINE Raw<T> log(Raw<T> x) {
  return corrected_log<T>(x, Raw<T>{});
}

template <class T>
WOOTZ_INLINE Raw<T> log1p(Raw<T> x) {
  const Raw<T> sum = x + 1;
  return sum == 1 ? x : corrected_log<T>(sum, (x - (sum - 1)) / sum);
}

}  // namespace wootz::kernels::math
