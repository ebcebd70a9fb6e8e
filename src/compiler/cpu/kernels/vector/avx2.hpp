#pragma once

#include "compiler/cpu/kernels/vector/portable.hpp"

// What AVX2, FMA and F16C do better than portable.hpp.
namespace wootz::kernels::isa {

inline constexpr int to_nearest = 0;
inline constexpr int downwards = 1;
inline constexpr int to_zero = 3;

template <>
WOOTZ_INLINE Raw<f32> fma<f32>(Raw<f32> a, Raw<f32> b, Raw<f32> c) {
#if __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#else
  return __builtin_ia32_vfmaddps256(a, b, c);
#endif
}
template <>
WOOTZ_INLINE Raw<f64> fma<f64>(Raw<f64> a, Raw<f64> b, Raw<f64> c) {
#if __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#else
  const auto fused = [](Raw<f64, 4> x, Raw<f64, 4> y, Raw<f64, 4> z)
                         WOOTZ_INLINE_LAMBDA { return __builtin_ia32_vfmaddpd256(x, y, z); };
  return in_halves(fused, a, b, c);
#endif
}

template <>
WOOTZ_INLINE Raw<f32> round<f32>(Raw<f32> x) {
  return __builtin_ia32_roundps256(x, to_nearest);
}
template <>
WOOTZ_INLINE Raw<f32> floor<f32>(Raw<f32> x) {
  return __builtin_ia32_roundps256(x, downwards);
}
template <>
WOOTZ_INLINE Raw<f32> trunc<f32>(Raw<f32> x) {
  return __builtin_ia32_roundps256(x, to_zero);
}

template <>
WOOTZ_INLINE bool any<i32>(Raw<i32> mask) {
  return __builtin_ia32_movmskps256(bit_cast<Raw<f32>>(mask)) != 0;
}

// Eight words, under a mask that selects the first `count`. Any count will do.
WOOTZ_INLINE Raw<i32> load_words(const void* source, int count) {
  return __builtin_ia32_maskloadd256(static_cast<const Raw<i32>*>(source), counting<i32>(EachLane{}) < count);
}
WOOTZ_INLINE void store_words(void* destination, Raw<i32> words, int count) {
  __builtin_ia32_maskstored256(static_cast<Raw<i32>*>(destination), counting<i32>(EachLane{}) < count, words);
}

struct TwoRegisters {
  Raw<i32> low, high;
};

// No mask is fine enough for 16 bits, so the whole words go under one and the last element goes alone.
template <>
WOOTZ_INLINE Raw<u16> load_first<u16>(const void* source, int count) {
  const Raw<i32> words = load_words(source, count / 2);
  u16 last;
  __builtin_memcpy(&last, static_cast<const u16*>(source) + count - 1, sizeof(last));
  return counting<u16>(EachLane{}) == static_cast<u16>(count - 1)
             ? broadcast(last)
             : bit_cast<Raw<u16>>(__builtin_shufflevector(words, words, 0, 1, 2, 3));
}
template <>
WOOTZ_INLINE Raw<u32> load_first<u32>(const void* source, int count) {
  return bit_cast<Raw<u32>>(load_words(source, count));
}
template <>
WOOTZ_INLINE Raw<u64> load_first<u64>(const void* source, int count) {
  const void* second = static_cast<const u64*>(source) + lanes / 2;
  return bit_cast<Raw<u64>>(
      TwoRegisters{load_words(source, 2 * count), load_words(second, 2 * count - lanes)});
}

template <>
WOOTZ_INLINE void store_first<u16>(void* destination, Raw<u16> values, int count) {
  const auto words = bit_cast<Raw<i32, 4>>(values);
  store_words(destination, __builtin_shufflevector(words, words, 0, 1, 2, 3, 0, 1, 2, 3), count / 2);
  const u16 last = values[count - 1];
  __builtin_memcpy(static_cast<u16*>(destination) + count - 1, &last, sizeof(last));
}
template <>
WOOTZ_INLINE void store_first<u32>(void* destination, Raw<u32> values, int count) {
  store_words(destination, bit_cast<Raw<i32>>(values), count);
}
template <>
WOOTZ_INLINE void store_first<u64>(void* destination, Raw<u64> values, int count) {
  const auto words = bit_cast<TwoRegisters>(values);
  store_words(destination, words.low, 2 * count);
  store_words(static_cast<u64*>(destination) + lanes / 2, words.high, 2 * count - lanes);
}

template <>
WOOTZ_INLINE Raw<u32> round_upper_half<u32>(Raw<u32> bits) {
  const Raw<i32> half_or_none =
      __builtin_ia32_psignd256(broadcast<i32>(0x8000), bit_cast<Raw<i32>>(bits & 0x17fff));
  return bits + bit_cast<Raw<u32>>(half_or_none);
}

// Each half of the register gathers its own, and clears the place of the other's.
template <>
WOOTZ_INLINE Raw<u16> upper_halves<u32>(Raw<u32> bits) {
  constexpr u64 taken = 0x0f0e'0b0a'0706'0302;
  constexpr u64 cleared = ~u64{0};
  const auto quads = bit_cast<Raw<u64, 4>>(__builtin_ia32_pshufb256(
      bit_cast<Raw<char, 32>>(bits), bit_cast<Raw<char, 32>>(Raw<u64, 4>{taken, cleared, cleared, taken})));
  return bit_cast<Raw<u16>>(__builtin_shufflevector(quads, quads, 0, 1) |
                            __builtin_shufflevector(quads, quads, 2, 3));
}

// A load can repeat its bytes in both halves of a register for free, and one shuffle does the rest. Left to
// themselves, compilers extend and then shift.
template <>
WOOTZ_INLINE Raw<f32> widen<bf16>(Raw<u16> half) {
  const auto quads = bit_cast<Raw<u64, 2>>(half);
  const Raw<u32> bytes_to_take = 0x0100ffff + counting<u32>(EachLane{}) * 0x02020000;
  Raw<f32> wide;
  asm("vpshufb %2, %1, %0"
      : "=x"(wide)
      : "x"(__builtin_shufflevector(quads, quads, 0, 1, 0, 1)), "x"(bytes_to_take));
  return wide;
}

template <>
WOOTZ_INLINE Raw<f32> widen<f16>(Raw<u16> half) {
  Raw<f32> wide;
  asm("vcvtph2ps %1, %0" : "=x"(wide) : "x"(half));  // Clang 22 has no builtin for it.
  return wide;
}
template <>
WOOTZ_INLINE Raw<u16> narrow<f16>(Raw<f32> x) {
  return bit_cast<Raw<u16>>(__builtin_ia32_vcvtps2ph256(x, to_nearest));
}

}  // namespace wootz::kernels::isa
