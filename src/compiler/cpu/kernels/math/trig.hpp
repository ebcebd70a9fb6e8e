#pragma once

#include "compiler/cpu/kernels/math/basics.hpp"
#include "compiler/cpu/kernels/math/coefficients.hpp"

// sin and cos. Both widths are computed in f64, the only T of the helpers. They are templates so that a unit
// which needs neither does not pay to compile them.
namespace wootz::kernels::math {

// x = quadrant * pi / 2 + r, with |r| <= pi / 4. Only the low two bits of the quadrant mean anything.
template <class T>
struct Angle {
  Raw<u64> quadrant;
  Raw<T> r;
};

// Below this, the quadrant times a part of pi / 2 is exact.
inline constexpr f64 huge_angle = 0x1p20;

template <class T>
WOOTZ_INLINE Angle<T> reduce_moderate_angle(Raw<T> x) {
  using C = Coefficients<T>;
  const Raw<T> rounded = x * C::two_over_pi + Format<T>::rounder;
  const Raw<T> n = rounded - Format<T>::rounder;
  const Extended<T> second = exact_sum<T>(x - n * C::half_pi[0], -n * C::half_pi[1]);
  const Extended<T> third = exact_sum<T>(second.high, -n * C::half_pi[2]);
  return {bits_of<T>(rounded), third.high + (second.low + third.low - n * C::half_pi[3])};
}

// Payne and Hanek's reduction, for one lane: multiplies by the 192 bits of 2 / pi that reach from the
// quadrant's two bits downward. No f64 is close enough to a multiple of pi / 2 to need more.
template <class T>
__attribute__((cold, noinline)) void reduce_huge_angle(T x, Angle<T>& angle, int lane) {
  using C = Coefficients<T>;
  using u128 = __uint128_t;
  const auto bits = bit_cast<u64>(x);
  const u64 significand = (bits & ((u64{1} << 52) - 1)) | u64{1} << 52;
  const int first_bit = static_cast<int>(bits >> 52) - 1075 + 62;
  const auto window = [&](int i) {
    const u64* words = C::two_over_pi_bits + first_bit / 64 + i;
    return static_cast<u64>((u128{words[0]} << 64 | words[1]) >> (64 - first_bit % 64));
  };
  const u128 turns = (u128{significand * window(0)} << 64) + u128{significand} * window(1) +
                     (u128{significand} * window(2) >> 64);
  const bool negative = (turns >> 125 & 1) != 0;
  const u128 fraction = negative ? -(turns << 2) : turns << 2;
  const int zeros = __builtin_clzll(static_cast<u64>(fraction >> 64));
  const auto size = static_cast<u64>((fraction << zeros >> 64) * C::quarter_pi_bits >> 64);
  const T r = static_cast<T>(size) * 0x1p-63 / static_cast<T>(u64{1} << zeros);
  angle.quadrant[lane] = static_cast<u64>(turns >> 126) + (negative ? 1 : 0);
  angle.r[lane] = negative ? -r : r;
}

// sin(x + quarter_turns * pi / 2), for x >= 0.
template <class T>
Raw<T> sin_plus_quarter_turns(Raw<T> x, u64 quarter_turns) {
  using C = Coefficients<T>;
  Angle<T> angle = reduce_moderate_angle<T>(x);
  const auto huge = (x >= huge_angle) & (x < Format<T>::infinity);
  if (any(huge)) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (huge[lane] != 0) reduce_huge_angle<T>(x[lane], angle, lane);
    }
  }
  const Raw<T> square = angle.r * angle.r;
  const Raw<T> sine = angle.r + angle.r * square * polynomial(square, C::sin);
  const Raw<T> cosine = 1 + square * polynomial(square, C::cos);
  const Raw<u64> quadrant = angle.quadrant + quarter_turns;
  return times_sign<T>((quadrant & 1) == 0 ? sine : cosine, bit_cast<Raw<T>>(quadrant << 62));
}

// The same for either width. Float32 leaves so many bits to spare that a plain reduction by half turns will
// do, and so one polynomial.
template <class T>
WOOTZ_INLINE Raw<T> shifted_sin(Raw<T> x, u64 quarter_turns) {
  if constexpr (same_type<T, f64>) {
    return sin_plus_quarter_turns<T>(x, quarter_turns);
  } else {
    using C = Coefficients<f64>;
    const f64 shift = 0.5 * static_cast<f64>(quarter_turns);
    const Raw<f64> wide = lane_cast<f64>(x);
    const Raw<f64> rounded = (wide * (C::two_over_pi / 2) + shift) + Format<f64>::rounder;
    const Raw<f64> n = (rounded - Format<f64>::rounder) - shift;
    const Raw<f64> r = (wide - n * (2 * C::half_pi[0])) - n * (2 * (C::half_pi[1] + C::half_pi[2]));
    const Raw<f64> sine = r + r * (r * r) * polynomial(r * r, C::sin_for_f32);
    const Raw<T> result = lane_cast<T>(bit_cast<Raw<f64>>(bits_of<f64>(sine) ^ bits_of<f64>(rounded) << 63));
    const auto huge = x >= static_cast<T>(huge_angle);
    if (__builtin_expect(!any(huge), true)) return result;
    return huge ? lane_cast<T>(sin_plus_quarter_turns<f64>(wide, quarter_turns)) : result;
  }
}

template <class T>
WOOTZ_INLINE Raw<T> sin(Raw<T> x) {
  return times_sign<T>(shifted_sin<T>(abs<T>(x), 0), x);
}

template <class T>
WOOTZ_INLINE Raw<T> cos(Raw<T> x) {
  return shifted_sin<T>(abs<T>(x), 1);
}

}  // namespace wootz::kernels::math
