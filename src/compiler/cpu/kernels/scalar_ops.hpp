#pragma once

#include "compiler/cpu/kernels/math/exp.hpp"
#include "compiler/cpu/kernels/math/log.hpp"
#include "compiler/cpu/kernels/math/pow.hpp"
#include "compiler/cpu/kernels/math/rough.hpp"
#include "compiler/cpu/kernels/math/trig.hpp"
#include "compiler/cpu/kernels/vector.hpp"

// One function for each ir::ScalarOp, under its name and with its meaning, and a few that only templates use.
// docs/reference/accuracy.md has the error bounds.
namespace wootz::kernels {

namespace detail {

// Integers are computed unsigned, where overflow wraps.
template <class T>
WOOTZ_INLINE auto wrapping(Vec<T> v) {
  return bit_cast<Raw<Choose<is_floating<T>, T, Unsigned<T>>>>(v.raw);
}

// An integer divisor that cannot trap, with 1 in place of 0 and -1.
template <class T>
WOOTZ_INLINE Raw<T> harmless_divisor(Raw<T> b) {
  if constexpr (same_type<T, u8>) {
    return b == 0 ? T{1} : b;
  } else {
    return ((b == 0) | (b == -1)) ? T{1} : b;
  }
}

// No CPU divides vectors of integers. A float's quotient truncates to the right integer wherever the float
// holds the dividend exactly. The compiler does better for a literal divisor.
template <class T>
WOOTZ_INLINE Raw<T> truncated_quotient(Raw<T> a, Raw<T> b) {
  b = harmless_divisor<T>(b);
  if (__builtin_constant_p(b[0])) return a / b;
  if constexpr (sizeof(T) == 8) {
    constexpr u64 limit = u64{1} << 52;
    if (math::any(bit_cast<Raw<u64>>(a) + limit > 2 * limit)) return a / b;
  }
  using Real = Choose<sizeof(T) <= 2, f32, f64>;
  return lane_cast<T>(lane_cast<Real>(a) / lane_cast<Real>(b));
}

// Truncates, and sets the last bit if anything is lost. A 16-bit float then rounds as it would have from `v`.
WOOTZ_INLINE Raw<f32> round_to_odd(Raw<f64> v) {
  const Raw<f32> nearest = lane_cast<f32>(v);
  const Raw<f64> widened = lane_cast<f64>(nearest);
  const Raw<i32> truncated =
      bit_cast<Raw<i32>>(nearest) + from_mask(math::abs<f64>(widened) > math::abs<f64>(v)).raw;
  return bit_cast<Raw<f32>>(truncated | (from_mask(widened != v).raw & 1));
}

}  // namespace detail

template <class T>
WOOTZ_INLINE Vec<T> copy(Vec<T> v) {
  return v;
}

template <class To, class From>
WOOTZ_INLINE Vec<To> convert(Vec<From> v) {
  if constexpr (same_type<To, From>) {
    return v;
  } else if constexpr (is_half<From>) {
    return convert<To>(Vec<f32>{isa::widen<From>(v.raw)});
  } else if constexpr (is_half<To> && same_type<From, f64>) {
    return {isa::narrow<To>(detail::round_to_odd(v.raw))};
  } else if constexpr (is_half<To>) {
    return {isa::narrow<To>(convert<f32>(v).raw)};
  } else if constexpr (same_type<To, boolean>) {
    return detail::from_mask(v.raw != 0);
  } else if constexpr (same_type<From, boolean>) {
    return {lane_cast<To>(-v.raw)};
  } else if constexpr (is_floating<From> && !is_floating<To>) {
    using Whole = Choose<same_type<To, i64> || same_type<To, u8>, i64, i32>;
    constexpr From limit = sizeof(Whole) == 8 ? 0x1p63 : 0x1p31;
    return {lane_cast<To>(lane_cast<Whole>(math::abs<From>(v.raw) < limit ? v.raw : -limit))};
  } else {
    return {lane_cast<To>(v.raw)};
  }
}

// The steps of convert<bf16>, for code that can leave some out. A short NaN has zeros in its lower half.
WOOTZ_INLINE Vec<f32> shorten_nans(Vec<f32> v) { return {is_nan(v.raw) ? Format<f32>::nan : v.raw}; }
// NaNs must be short.
WOOTZ_INLINE Vec<f32> round_to_bf16(Vec<f32> v) {
  return {bit_cast<Raw<f32>>(isa::round_upper_half<u32>(bits_of<f32>(v.raw)) & 0xffff0000)};
}
WOOTZ_INLINE Vec<bf16> upper_halves(Vec<f32> v) { return {isa::upper_halves<u32>(bits_of<f32>(v.raw))}; }

// convert<To>(round(v)), for a byte that can hold every lane but NaN, which gives 0.
template <class To>
WOOTZ_INLINE Vec<To> nearest_byte(Vec<f32> v) {
  return {lane_cast<To>(isa::nearest_integers(v.raw))};
}

template <class T>
WOOTZ_INLINE Vec<T> select(Vec<boolean> condition, Vec<T> if_true, Vec<T> if_false) {
  return {lane_cast<Signed<Lane<T>>>(condition.raw) < 0 ? if_true.raw : if_false.raw};
}

// Arithmetic.

template <class T>
WOOTZ_INLINE Vec<T> neg(Vec<T> v) {
  return {bit_cast<Raw<T>>(-detail::wrapping(v))};
}

template <class T>
WOOTZ_INLINE Vec<T> abs(Vec<T> v) {
  if constexpr (is_floating<T>) {
    return {math::abs<T>(v.raw)};
  } else {
    return same_type<T, u8> ? v : Vec<T>{v.raw > 0 ? v.raw : neg(v).raw};
  }
}

template <class T>
WOOTZ_INLINE Vec<T> add(Vec<T> a, Vec<T> b) {
  return {bit_cast<Raw<T>>(detail::wrapping(a) + detail::wrapping(b))};
}
template <class T>
WOOTZ_INLINE Vec<T> sub(Vec<T> a, Vec<T> b) {
  return {bit_cast<Raw<T>>(detail::wrapping(a) - detail::wrapping(b))};
}
template <class T>
WOOTZ_INLINE Vec<T> mul(Vec<T> a, Vec<T> b) {
  return {bit_cast<Raw<T>>(detail::wrapping(a) * detail::wrapping(b))};
}

// An integer divisor of zero gives some value and no trap: generated code checks for it separately.
template <class T>
WOOTZ_INLINE Vec<T> div(Vec<T> a, Vec<T> b) {
  if constexpr (is_floating<T>) {
    return {a.raw / b.raw};
  } else if constexpr (same_type<T, u8>) {
    return {detail::truncated_quotient<T>(a.raw, b.raw)};
  } else {
    return {b.raw == -1 ? neg(a).raw : detail::truncated_quotient<T>(a.raw, b.raw)};
  }
}

template <class T>
WOOTZ_INLINE Vec<T> fmod(Vec<T> a, Vec<T> b) {
  if constexpr (is_floating<T>) {
    return {math::fmod<T>(a.raw, b.raw)};
  } else {
    return sub(a, mul(div(a, b), b));
  }
}

// a * b + c, rounded once where the target can.
WOOTZ_INLINE Vec<f32> fma(Vec<f32> a, Vec<f32> b, Vec<f32> c) { return {isa::fma<f32>(a.raw, b.raw, c.raw)}; }

// Functions of floats.

template <class T>
WOOTZ_INLINE Vec<T> sqrt(Vec<T> v) {
  return {isa::sqrt<T>(v.raw)};
}
// Very large and very small operands are scaled by a power of two, so that their squares stay in range.
template <class T>
WOOTZ_INLINE Vec<T> hypot(Vec<T> a, Vec<T> b) {
  constexpr T limit = sizeof(T) == 4 ? 0x1p50 : 0x1p400;
  constexpr T factor = sizeof(T) == 4 ? 0x1p90 : 0x1p700;
  const Raw<T> x = math::abs<T>(a.raw);
  const Raw<T> y = math::abs<T>(b.raw);
  const auto scaled = [size = x + y](Raw<T> v, T if_large) WOOTZ_INLINE_LAMBDA {
    return v * (size > limit       ? broadcast(if_large)
                : size < 1 / limit ? broadcast(1 / if_large)
                                   : broadcast(T{1}));
  };
  const Raw<T> u = scaled(x, 1 / factor);
  const Raw<T> v = scaled(y, 1 / factor);
  const Raw<T> length = scaled(isa::sqrt<T>(isa::fma<T>(u, u, v * v)), factor);
  // Infinity wins even over NaN.
  return {((x == Format<T>::infinity) | (y == Format<T>::infinity)) ? Format<T>::infinity : length};
}
template <class T>
WOOTZ_INLINE Vec<T> exp(Vec<T> v) {
  return {math::exp<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> exp2(Vec<T> v) {
  return {math::exp2<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> expm1(Vec<T> v) {
  return {math::expm1<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> log(Vec<T> v) {
  return {math::log<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> log1p(Vec<T> v) {
  return {math::log1p<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> erf(Vec<T> v) {
  return {math::erf<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> tanh(Vec<T> v) {
  return {math::tanh<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> sin(Vec<T> v) {
  return {math::sin<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> cos(Vec<T> v) {
  return {math::cos<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> floor(Vec<T> v) {
  return {math::floor<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> ceil(Vec<T> v) {
  return {-math::floor<T>(-v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> round(Vec<T> v) {
  return {math::round<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> trunc(Vec<T> v) {
  return {math::trunc<T>(v.raw)};
}
template <class T>
WOOTZ_INLINE Vec<T> pow(Vec<T> a, Vec<T> b) {
  return {math::pow<T>(a.raw, b.raw)};
}

// The divisor in sigmoid and silu.
WOOTZ_INLINE Vec<f32> exp_of_minus_plus_one(Vec<f32> v) { return {math::exp_of_minus_plus_one<f32>(v.raw)}; }

// A quicker exp for softmax, where v <= 0 or is NaN. Subnormal results become zero.
template <class T>
WOOTZ_INLINE Vec<T> exp_nonpositive(Vec<T> v) {
  return {math::exp_nonpositive<T>(v.raw)};
}

// For a rough ir::Pointwise.
WOOTZ_INLINE Vec<f32> rough_exp(Vec<f32> v) { return {math::rough_exp(v.raw)}; }
WOOTZ_INLINE Vec<f32> rough_erf(Vec<f32> v) { return {math::rough_erf(v.raw)}; }
WOOTZ_INLINE Vec<f32> rough_tanh(Vec<f32> v) { return {math::rough_tanh(v.raw)}; }
WOOTZ_INLINE Vec<bf16> rough_bf16(Vec<f32> v) { return {isa::narrow_roughly(v.raw)}; }

// Bits.

template <class T>
WOOTZ_INLINE Vec<T> bit_not(Vec<T> v) {
  return {~v.raw};
}
template <class T>
WOOTZ_INLINE Vec<T> bit_and(Vec<T> a, Vec<T> b) {
  return {a.raw & b.raw};
}
template <class T>
WOOTZ_INLINE Vec<T> bit_or(Vec<T> a, Vec<T> b) {
  return {a.raw | b.raw};
}
template <class T>
WOOTZ_INLINE Vec<T> bit_xor(Vec<T> a, Vec<T> b) {
  return {a.raw ^ b.raw};
}

// Order.

template <class T>
WOOTZ_INLINE Vec<boolean> eq(Vec<T> a, Vec<T> b) {
  return detail::from_mask(a.raw == b.raw);
}
template <class T>
WOOTZ_INLINE Vec<boolean> ne(Vec<T> a, Vec<T> b) {
  return detail::from_mask(a.raw != b.raw);
}
// In a register, true is -1 and so comes first.
template <class T>
WOOTZ_INLINE Vec<boolean> lt(Vec<T> a, Vec<T> b) {
  return detail::from_mask(same_type<T, boolean> ? a.raw > b.raw : a.raw < b.raw);
}
template <class T>
WOOTZ_INLINE Vec<boolean> le(Vec<T> a, Vec<T> b) {
  return detail::from_mask(same_type<T, boolean> ? a.raw >= b.raw : a.raw <= b.raw);
}

// Pinned, or the compiler joins the two conditions, and a chain of these takes twice as long.
template <class T>
WOOTZ_INLINE Vec<T> unless_nan(Vec<T> b, Vec<T> chosen) {
  if constexpr (same_type<T, f32>) chosen.raw = isa::pinned(chosen.raw);
  return select(ne(b, b), b, chosen);
}

// Of equal operands, such as the two zeros, both give the first. With a constant b, each is one instruction.
template <class T>
WOOTZ_INLINE Vec<T> min(Vec<T> a, Vec<T> b) {
  return unless_nan(b, select(lt(b, a), b, a));
}
template <class T>
WOOTZ_INLINE Vec<T> max(Vec<T> a, Vec<T> b) {
  return unless_nan(b, select(lt(a, b), b, a));
}

// Gives either operand when one is NaN.
WOOTZ_INLINE Vec<f32> max_fast(Vec<f32> a, Vec<f32> b) { return {a.raw > b.raw ? a.raw : b.raw}; }

}  // namespace wootz::kernels
