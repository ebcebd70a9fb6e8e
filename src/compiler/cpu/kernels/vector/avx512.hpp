#pragma once

#include "compiler/cpu/kernels/vector/portable.hpp"

// What AVX-512 (F, BW, DQ and VL) does better than portable.hpp.
namespace wootz::kernels::isa {

inline constexpr u16 every_lane = 0xffff;
inline constexpr int to_nearest = 0;
inline constexpr int downwards = 1;
inline constexpr int to_zero = 3;
inline constexpr int current_rounding = 4;

template <>
WOOTZ_INLINE Raw<f32> fma<f32>(Raw<f32> a, Raw<f32> b, Raw<f32> c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, every_lane, current_rounding);
}

template <>
WOOTZ_INLINE Raw<f32> round<f32>(Raw<f32> x) {
  return __builtin_ia32_rndscaleps_mask(x, to_nearest, x, every_lane, current_rounding);
}
template <>
WOOTZ_INLINE Raw<f32> floor<f32>(Raw<f32> x) {
  return __builtin_ia32_rndscaleps_mask(x, downwards, x, every_lane, current_rounding);
}
template <>
WOOTZ_INLINE Raw<f32> trunc<f32>(Raw<f32> x) {
  return __builtin_ia32_rndscaleps_mask(x, to_zero, x, every_lane, current_rounding);
}

template <>
WOOTZ_INLINE Raw<f64> fma<f64>(Raw<f64> a, Raw<f64> b, Raw<f64> c) {
  const auto fused = [](Raw<f64, 8> x, Raw<f64, 8> y, Raw<f64, 8> z) WOOTZ_INLINE_LAMBDA {
    return __builtin_ia32_vfmaddpd512_mask(x, y, z, 0xff, current_rounding);
  };
  return in_halves(fused, a, b, c);
}

template <>
WOOTZ_INLINE Raw<f64> scale<f64>(Raw<f64> x, Raw<f64> n) {
  const auto scaled = [](Raw<f64, 8> a, Raw<f64, 8> b) WOOTZ_INLINE_LAMBDA {
    return __builtin_ia32_scalefpd512_mask(a, b, a, 0xff, current_rounding);
  };
  return in_halves(scaled, x, n);
}
template <>
WOOTZ_INLINE Raw<f32> scale<f32>(Raw<f32> x, Raw<f32> n) {
  return __builtin_ia32_scalefps512_mask(x, n, x, every_lane, current_rounding);
}
template <>
WOOTZ_INLINE Raw<f32> scale_normal<f32>(Raw<f32> x, Raw<f32> n) {
  return scale<f32>(x, n);
}

template <>
WOOTZ_INLINE bool any<i32>(Raw<i32> mask) {
  return __builtin_ia32_cvtd2mask512(mask) != 0;
}

template <>
WOOTZ_INLINE TrueLanes true_lanes<i32>(Raw<i32> mask) {
  const u16 bits = __builtin_ia32_cvtd2mask512(mask);
  const Raw<i32> numbers = counting<i32>(EachLane{});
  return {__builtin_ia32_compresssi512_mask(numbers, numbers, bits), __builtin_popcount(bits)};
}

WOOTZ_INLINE u16 first_lanes(int count) { return static_cast<u16>((1U << count) - 1); }

// Clang's builtins for the narrow masked moves point to a vector, and GCC's to an element.
#ifdef __clang__
template <class T>
using Pointee = Raw<T>;
#else
template <class T>
using Pointee = T;
#endif

// The builtins take `long long`, which is not the type i64.
using Quad = long long;
struct TwoRegisters {
  Raw<Quad, 8> low, high;
};

template <>
WOOTZ_INLINE Raw<u8> load_first<u8>(const void* source, int count) {
  const auto* bytes = static_cast<const Pointee<char>*>(source);
  return bit_cast<Raw<u8>>(__builtin_ia32_loaddquqi128_mask(bytes, Raw<char>{}, first_lanes(count)));
}
template <>
WOOTZ_INLINE Raw<u16> load_first<u16>(const void* source, int count) {
  const auto* shorts = static_cast<const Pointee<i16>*>(source);
  return bit_cast<Raw<u16>>(__builtin_ia32_loaddquhi256_mask(shorts, Raw<i16>{}, first_lanes(count)));
}
template <>
WOOTZ_INLINE Raw<u32> load_first<u32>(const void* source, int count) {
  const auto* words = static_cast<const f32*>(source);
  return bit_cast<Raw<u32>>(__builtin_ia32_loadups512_mask(words, Raw<f32>{}, first_lanes(count)));
}
template <>
WOOTZ_INLINE Raw<u64> load_first<u64>(const void* source, int count) {
  const auto* quads = static_cast<const Quad*>(source);
  const u16 mask = first_lanes(count);
  return bit_cast<Raw<u64>>(
      TwoRegisters{__builtin_ia32_loaddqudi512_mask(quads, Raw<Quad, 8>{}, mask & 0xff),
                   __builtin_ia32_loaddqudi512_mask(quads + 8, Raw<Quad, 8>{}, mask >> 8)});
}

template <>
WOOTZ_INLINE void store_first<u8>(void* destination, Raw<u8> values, int count) {
  auto* bytes = static_cast<Pointee<char>*>(destination);
  __builtin_ia32_storedquqi128_mask(bytes, bit_cast<Raw<char>>(values), first_lanes(count));
}
WOOTZ_INLINE void store_lanes(void* destination, Raw<u16> values, u16 mask) {
  __builtin_ia32_storedquhi256_mask(static_cast<Pointee<i16>*>(destination), bit_cast<Raw<i16>>(values),
                                    mask);
}
WOOTZ_INLINE void store_lanes(void* destination, Raw<u32> values, u16 mask) {
  __builtin_ia32_storeups512_mask(static_cast<f32*>(destination), bit_cast<Raw<f32>>(values), mask);
}
template <>
WOOTZ_INLINE void store_first<u16>(void* destination, Raw<u16> values, int count) {
  store_lanes(destination, values, first_lanes(count));
}
template <>
WOOTZ_INLINE void store_first<u32>(void* destination, Raw<u32> values, int count) {
  store_lanes(destination, values, first_lanes(count));
}
template <>
WOOTZ_INLINE void store_first<u64>(void* destination, Raw<u64> values, int count) {
  auto* quads = static_cast<Quad*>(destination);
  const u16 mask = first_lanes(count);
  const auto halves = bit_cast<TwoRegisters>(values);
  __builtin_ia32_storedqudi512_mask(quads, halves.low, mask & 0xff);
  __builtin_ia32_storedqudi512_mask(quads + 8, halves.high, mask >> 8);
}

// Stores the lanes `stride` apart, and leaves what lies between them. That takes a shuffle and a masked store
// for each vector of memory.
template <int stride, class T, int start = 0, int... lane>
WOOTZ_INLINE void store_every(void* destination, Raw<T> values, LaneList<lane...> each) {
  constexpr u16 mask = (((start + lane) % stride == 0 ? 1U << lane : 0) | ...);
  store_lanes(static_cast<T*>(destination) + start,
              __builtin_shufflevector(values, values, (start + lane) / stride...), mask);
  if constexpr (start + lanes < stride * lanes)
    store_every<stride, T, start + lanes>(destination, values, each);
}

// A load can repeat its bytes in each quarter of a register for free, and one shuffle does the rest.
template <>
WOOTZ_INLINE Raw<u32> insert<u8>(Raw<u32> words, Raw<u8> elements, int position) {
  const auto quads = bit_cast<Raw<u64, 2>>(elements);
  asm("vpshufb %2, %1, %0%{%3%}"
      : "+v"(words)
      : "v"(__builtin_shufflevector(quads, quads, 0, 1, 0, 1, 0, 1, 0, 1)),
        "v"(counting<u32>(EachLane{}) * 0x01010101), "Yk"(u64{0x1111'1111'1111'1111} << position));
  return words;
}

// The first CPUs with AVX-512, which have no bfloat16, are quicker to extend and then shift.
#ifdef __AVX512BF16__
template <>
WOOTZ_INLINE Raw<u32> insert<u16>(Raw<u32> words, Raw<u16> elements, int position) {
  const auto quads = bit_cast<Raw<u64, 4>>(elements);
  asm("vpermw %1, %2, %0%{%3%}"
      : "+v"(words)
      : "v"(__builtin_shufflevector(quads, quads, 0, 1, 2, 3, -1, -1, -1, -1)),
        "v"(counting<u32>(EachLane{}) * 0x00010001), "Yk"(u32{0x5555'5555} << position));
  return words;
}
template <>
WOOTZ_INLINE Raw<f32> widen<bf16>(Raw<u16> half) {
  return bit_cast<Raw<f32>>(insert<u16>(Raw<u32>{}, half, 1));
}
#endif

template <>
WOOTZ_INLINE Raw<f32> widen<f16>(Raw<u16> half) {
  return __builtin_ia32_vcvtph2ps512_mask(bit_cast<Raw<i16>>(half), Raw<f32>{}, every_lane, current_rounding);
}
template <>
WOOTZ_INLINE Raw<u16> narrow<f16>(Raw<f32> x) {
  return bit_cast<Raw<u16>>(__builtin_ia32_vcvtps2ph512_mask(x, to_nearest, Raw<i16>{}, every_lane));
}

}  // namespace wootz::kernels::isa
