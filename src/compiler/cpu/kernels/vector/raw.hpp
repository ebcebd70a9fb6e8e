#pragma once

#include "runtime/cpu/kernel_abi.hpp"

// Element types and bare GNU vectors: what the instruction sets and the math are written in.

#define WOOTZ_INLINE inline __attribute__((always_inline))
#define WOOTZ_INLINE_LAMBDA __attribute__((always_inline))
#ifndef WOOTZ_KERNEL  // Kernels that are linked into a program are not exported.
#define WOOTZ_KERNEL extern "C" __attribute__((visibility("default")))
#endif

// Vectors wider than a register never leave their library, so their calling convention does not matter.
#pragma GCC diagnostic ignored "-Wpsabi"

#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define WOOTZ_AVX512
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define WOOTZ_AVX2
#endif

namespace wootz::kernels {

using Index = abi::Index;

using boolean = bool;
using u8 = __UINT8_TYPE__;
using u16 = __UINT16_TYPE__;
using u32 = __UINT32_TYPE__;
using u64 = __UINT64_TYPE__;
using i8 = __INT8_TYPE__;
using i16 = __INT16_TYPE__;
using i32 = __INT32_TYPE__;
using i64 = __INT64_TYPE__;
enum class f16 : u16 {};   // NOLINT(readability-identifier-naming)
enum class bf16 : u16 {};  // NOLINT(readability-identifier-naming)
using f32 = float;
using f64 = double;

// Gives a function the lane numbers as a parameter pack.
template <int... lane>
struct LaneList {};

#if defined(WOOTZ_AVX512)
inline constexpr int lanes = 16;
using EachLane = LaneList<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>;
#elif defined(WOOTZ_AVX2)
inline constexpr int lanes = 8;
using EachLane = LaneList<0, 1, 2, 3, 4, 5, 6, 7>;
#else
inline constexpr int lanes = 4;
using EachLane = LaneList<0, 1, 2, 3>;
#endif

#if defined(WOOTZ_AVX512) || defined(__aarch64__)
inline constexpr int vector_registers = 32;
#else
inline constexpr int vector_registers = 16;
#endif

template <class A, class B>
inline constexpr bool same_type = __is_same(A, B);
template <class T>
inline constexpr bool is_half = same_type<T, f16> || same_type<T, bf16>;
template <class T>
inline constexpr bool is_floating = same_type<T, f32> || same_type<T, f64>;

template <bool condition, class IfTrue, class IfFalse>
struct Choice {
  using Type = IfTrue;
};
template <class IfTrue, class IfFalse>
struct Choice<false, IfTrue, IfFalse> {
  using Type = IfFalse;
};
template <bool condition, class IfTrue, class IfFalse>
using Choose = typename Choice<condition, IfTrue, IfFalse>::Type;

// The integers that are as wide as T.
template <class T>
using Unsigned = Choose<sizeof(T) <= 2, Choose<sizeof(T) == 1, u8, u16>, Choose<sizeof(T) == 4, u32, u64>>;
template <class T>
using Signed = Choose<sizeof(T) <= 2, Choose<sizeof(T) == 1, i8, i16>, Choose<sizeof(T) == 4, i32, i64>>;

template <class T, int count>
struct RawVector {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops a dependent attribute from an alias.
  typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
// The compiler splits one that is wider than a register.
template <class T, int count = lanes>
using Raw = typename RawVector<T, count>::Type;

template <class To, class From>
WOOTZ_INLINE To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

// Converts each lane as static_cast would.
template <class To, class V>
WOOTZ_INLINE Raw<To> lane_cast(V vector) {
  return __builtin_convertvector(vector, Raw<To>);
}

template <class T, int... lane>
WOOTZ_INLINE Raw<T> broadcast(T value, LaneList<lane...> /*each*/) {
  return Raw<T>{(static_cast<void>(lane), value)...};
}
template <class T>
WOOTZ_INLINE Raw<T> broadcast(T value) {
  return broadcast(value, EachLane{});
}

template <class T, int... lane>
WOOTZ_INLINE Raw<T> counting(LaneList<lane...> /*each*/) {
  return Raw<T>{lane...};
}

// The layout of f32 or f64.
template <class T>
struct Format {
  static constexpr int fraction_bits = sizeof(T) == 4 ? 23 : 52;
  static constexpr int bias = sizeof(T) == 4 ? 127 : 1023;
  static constexpr Unsigned<T> sign_bit = Unsigned<T>{1} << (8 * sizeof(T) - 1);
  static constexpr T infinity = __builtin_inff();
  static constexpr T nan = __builtin_nanf("");
  static constexpr T smallest_normal = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;
  // Every value from here up is an integer.
  static constexpr T first_whole = i64{1} << fraction_bits;
  // Adding it rounds a small value to an integer, which is then in the low bits of the sum.
  static constexpr T rounder = first_whole * 3 / 2;
};

template <class V>
WOOTZ_INLINE auto is_nan(V vector) {
  return vector != vector;  // NOLINT(misc-redundant-expression)
}

template <class T>
WOOTZ_INLINE Raw<Unsigned<T>> bits_of(Raw<T> vector) {
  return bit_cast<Raw<Unsigned<T>>>(vector);
}

}  // namespace wootz::kernels
