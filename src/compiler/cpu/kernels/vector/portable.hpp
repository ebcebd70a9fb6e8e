#pragma once

#include "compiler/cpu/kernels/vector/raw.hpp"

// The operations for which some CPU has a special instruction, written without one. All are templates over
// the element type, so an instruction set replaces what it can by specialising them.
namespace wootz::kernels::isa {

// Applies a function of registers to both halves of some vectors of f64.
template <class Function, class... Vectors>
WOOTZ_INLINE Raw<f64> in_halves(Function function, Vectors... operands) {
  struct Halves {
    Raw<f64, lanes / 2> low, high;
  };
  return bit_cast<Raw<f64>>(
      Halves{function(bit_cast<Halves>(operands).low...), function(bit_cast<Halves>(operands).high...)});
}

// a * b + c, which an instruction set may fuse.
template <class T>
WOOTZ_INLINE Raw<T> fma(Raw<T> a, Raw<T> b, Raw<T> c) {
  return a * b + c;
}

template <class T>
WOOTZ_INLINE Raw<T> abs(Raw<T> x) {
  return bit_cast<Raw<T>>(bits_of<T>(x) & ~Format<T>::sign_bit);
}

// x, negated where `sign` has its sign bit set.
template <class T>
WOOTZ_INLINE Raw<T> times_sign(Raw<T> x, Raw<T> sign) {
  return bit_cast<Raw<T>>(bits_of<T>(x) ^ (bits_of<T>(sign) & Format<T>::sign_bit));
}

// Halves go to the even neighbour.
template <class T>
WOOTZ_INLINE Raw<T> round(Raw<T> x) {
  constexpr T whole = Format<T>::first_whole;
  const Raw<T> size = abs<T>(x);
  return size < whole ? times_sign<T>((size + whole) - whole, x) : x;
}

template <class T>
WOOTZ_INLINE Raw<T> floor(Raw<T> x) {
  const Raw<T> nearest = round<T>(x);
  return nearest > x ? nearest - 1 : nearest;
}

template <class T>
WOOTZ_INLINE Raw<T> trunc(Raw<T> x) {
  return times_sign<T>(floor<T>(abs<T>(x)), x);
}

// Needs -fno-math-errno, without which it calls libm for a negative lane.
template <class T>
WOOTZ_INLINE Raw<T> sqrt(Raw<T> x) {
#if __has_builtin(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x);
#else
  for (int lane = 0; lane < lanes; ++lane) {
    x[lane] = same_type<T, f32> ? __builtin_sqrtf(x[lane]) : __builtin_sqrt(x[lane]);
  }
  return x;
#endif
}

// x * 2^n, for a whole n such that 2^n is normal.
template <class T>
WOOTZ_INLINE Raw<T> scale_normal(Raw<T> x, Raw<T> n) {
  using F = Format<T>;
  return x * bit_cast<Raw<T>>(bits_of<T>(n + (F::rounder + F::bias)) << F::fraction_bits);
}

// x * 2^n, for x near 1 and a whole n up to one and a half times as far out. Rounds once.
template <class T>
WOOTZ_INLINE Raw<T> scale(Raw<T> x, Raw<T> n) {
  const Raw<T> half = fma<T>(n, broadcast<T>(0.5), broadcast(Format<T>::rounder)) - Format<T>::rounder;
  return scale_normal<T>(scale_normal<T>(x, half), n - half);
}

// Whether any lane of a comparison's result is set.
template <class T>
WOOTZ_INLINE bool any(Raw<T> mask) {
  T merged = 0;
  for (int lane = 0; lane < lanes; ++lane) merged |= mask[lane];
  return merged != 0;
}

// The numbers of the lanes in which a comparison holds, moved to the front.
struct TrueLanes {
  Raw<i32> numbers;
  int count;
};
template <class T>
WOOTZ_INLINE TrueLanes true_lanes(Raw<T> mask) {
  i32 numbers[lanes] = {};
  int count = 0;
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; ++lane) {
    numbers[count] = lane;
    count -= mask[lane];
  }
  return {__builtin_bit_cast(Raw<i32>, numbers), count};
}

// The first `count` lanes, as unsigned integers. No memory after them is touched.
template <class T>
WOOTZ_INLINE Raw<T> load_first(const void* source, int count) {
  Raw<T> result{};
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; ++lane) {
    T value = 0;
    if (lane < count) __builtin_memcpy(&value, static_cast<const T*>(source) + lane, sizeof(T));
    result[lane] = value;
  }
  return result;
}

template <class T>
WOOTZ_INLINE void store_first(void* destination, Raw<T> values, int count) {
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; ++lane) {
    const T value = values[lane];
    if (lane < count) __builtin_memcpy(static_cast<T*>(destination) + lane, &value, sizeof(T));
  }
}

// Stores around the cache where the CPU can. The destination is aligned to the size of the vector.
template <class T>
WOOTZ_INLINE void stream(void* destination, Raw<T> values) {
#ifdef __x86_64__
  // In assembly, since a compiler may merge its own builtin with an ordinary store and lose the hint.
  constexpr int count = sizeof(T) > 4 ? 2 : 1;
  using Piece = Raw<u32, sizeof(values) / count / 4>;
  if constexpr (sizeof(values) >= 16) {
    Piece pieces[count];
    __builtin_memcpy(pieces, &values, sizeof(values));
    for (int i = 0; i < count; ++i) {
#ifdef __AVX__
      asm("vmovntps %1, %0" : "=m"(static_cast<Piece*>(destination)[i]) : "v"(pieces[i]));
#else
      asm("movntps %1, %0" : "=m"(static_cast<Piece*>(destination)[i]) : "x"(pieces[i]));
#endif
    }
    return;
  }
#endif
  __builtin_memcpy(destination, &values, sizeof(values));
}

// Orders such stores before whatever tells another thread that they are done.
WOOTZ_INLINE void fence_streams() {
#ifdef __x86_64__
  asm volatile("sfence" ::: "memory");
#endif
}

// Bits whose upper halves are the nearest bf16, ties to even. A NaN must have zeros in its lower half.
// Adding half a unit is right unless the value is a tie with an even unit below it.
template <class T>
WOOTZ_INLINE Raw<T> round_upper_half(Raw<T> bits) {
  return (bits & 0x17fff) != 0 ? bits + 0x8000 : bits;
}

template <class T>
WOOTZ_INLINE Raw<u16> upper_halves(Raw<T> bits) {
  return lane_cast<u16>(bits >> 16);
}

// Puts each element into its word at that position, counted in elements. The word has zeros there.
template <class T>
WOOTZ_INLINE Raw<u32> insert(Raw<u32> words, Raw<T> elements, int position) {
  return words | lane_cast<u32>(elements) << (8 * sizeof(T) * position);
}

// From the bits of f16 or bf16.
template <class Half>
WOOTZ_INLINE Raw<f32> widen(Raw<u16> half) {
  const Raw<u32> bits = lane_cast<u32>(half);
  if constexpr (same_type<Half, bf16>) {
    return bit_cast<Raw<f32>>(bits << 16);
  } else {
    const Raw<u32> magnitude = bits & 0x7fff;
    const Raw<u32> rebiased = (magnitude << 13) + ((127 - 15) << 23);
    const Raw<u32> subnormal = bits_of<f32>(lane_cast<f32>(bit_cast<Raw<i32>>(magnitude)) * 0x1p-24f);
    const Raw<u32> finite = magnitude < 0x400 ? subnormal : rebiased;
    return bit_cast<Raw<f32>>((magnitude < 0x7c00 ? finite : rebiased | 0x7f800000) | (bits & 0x8000) << 16);
  }
}

// To the bits of the nearest f16 or bf16, ties to even.
template <class Half>
WOOTZ_INLINE Raw<u16> narrow(Raw<f32> x) {
  const Raw<u32> bits = bits_of<f32>(x);
  if constexpr (same_type<Half, bf16>) {
    return upper_halves<u32>(round_upper_half<u32>(is_nan(x) ? 0x7fc00000 : bits));
  } else {
    const Raw<u32> magnitude = bits & 0x7fffffff;
    const auto size = bit_cast<Raw<f32>>(magnitude);
    const Raw<u32> normal = (magnitude - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    // Next to one half, f32 has the spacing of f16's subnormals.
    const Raw<u32> subnormal = bits_of<f32>(size + 0.5f) & 0x7ff;
    const Raw<u32> rounded = size < 0x1p16f ? (size < 0x1p-14f ? subnormal : normal) : 0x7c00;
    return lane_cast<u16>((is_nan(x) ? 0x7e00 : rounded) | (bits >> 16 & 0x8000));
  }
}

}  // namespace wootz::kernels::isa
