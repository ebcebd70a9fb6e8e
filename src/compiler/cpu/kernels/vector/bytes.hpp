#pragma once

#include "compiler/cpu/kernels/vector/isa.hpp"

// Dot products of bytes, four to a lane. The left operand is weights, and the right is within +-127.
// In assembly, which is the same for both compilers and both widths.
namespace wootz::kernels::isa {

using Quads = Raw<u32>;
using Bytes = Raw<i8, 4 * lanes>;

// Each byte, which is below 16, becomes that entry of a table. Every 16 bytes of `tables` are a copy of it.
WOOTZ_INLINE Quads look_up_bytes(Bytes tables, Quads indices) {
#if defined(WOOTZ_AVX512) || defined(WOOTZ_AVX2)
  asm("vpshufb %2, %1, %0" : "=v"(indices) : "v"(tables), "v"(indices));
#elif defined(__aarch64__)
  asm("tbl %0.16b, {%1.16b}, %2.16b" : "=w"(indices) : "w"(tables), "w"(indices));
#else
  auto bytes = bit_cast<Bytes>(indices);
#pragma GCC unroll 1
  for (int i = 0; i < 4 * lanes; ++i) bytes[i] = tables[bytes[i]];
  indices = bit_cast<Quads>(bytes);
#endif
  return indices;
}

// The same by the low four bits of each byte, whatever the others are.
WOOTZ_INLINE Quads look_up_nibbles(Bytes tables, Quads indices) {
#if defined(WOOTZ_AVX512) && defined(__AVX512VBMI__)
  asm("vpermb %1, %2, %0" : "=v"(indices) : "v"(tables), "v"(indices));
  return indices;
#else
  return look_up_bytes(tables, indices & 0x0f0f0f0f);
#endif
}

// Each instruction set defines these:
//
//   sums_in_halves: whether a lane of partial sums is two 16-bit sums, of the first two bytes and of the last
//     two. They wrap, so only their final values must fit.
//   takes_signed_bytes: whether weights are -128 to 127. If not, they are 0 to 255, or to 127 for halves.
//   dot(partial, weights, run, quad): adds the products with run[quad] to the partial sums. The run
//     has eight quads, and `quad` is a constant.

#if (defined(WOOTZ_AVX512) && !defined(__AVX512VNNI__)) || (defined(WOOTZ_AVX2) && !defined(__AVXVNNI__))

inline constexpr bool sums_in_halves = true;
inline constexpr bool takes_signed_bytes = false;

// The instruction saturates, but two products of at most 127 * 127 fit.
WOOTZ_INLINE Quads dot(Quads partial, Quads weights, const u32* run, int quad) {
  Raw<u16, 2 * lanes> products;
  asm("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(weights), "v"(broadcast(run[quad])));
  return pinned(bit_cast<Quads>(bit_cast<Raw<u16, 2 * lanes>>(partial) + products));
}

// A small integer, as times() takes it.
WOOTZ_INLINE Quads factor_of(Raw<i32> value) {
  return (bit_cast<Quads>(value) & 0xffff) | bit_cast<Quads>(value) << 16;
}
WOOTZ_INLINE Raw<i32> times(Quads partial, Quads factor) {
  Raw<i32> sums;
  asm("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(partial), "v"(factor));
  return sums;
}

#else

inline constexpr bool sums_in_halves = false;
#ifdef __ARM_FEATURE_DOTPROD
inline constexpr bool takes_signed_bytes = true;
#else
inline constexpr bool takes_signed_bytes = false;
#endif

WOOTZ_INLINE Quads dot(Quads partial, Quads weights, const u32* run, int quad) {
#ifdef WOOTZ_AVX512
  asm("vpdpbusd %2, %1, %0" : "+v"(partial) : "v"(weights), "v"(broadcast(run[quad])));
  return partial;
#elif defined(WOOTZ_AVX2)
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(partial) : "x"(weights), "x"(broadcast(run[quad])));
  return partial;
#elif defined(__ARM_FEATURE_DOTPROD)
  // The instruction picks a lane, so one load serves four quads.
  Quads x;
  __builtin_memcpy(&x, run + quad / 4 * 4, sizeof(x));
  if (quad % 4 == 0) asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(partial) : "w"(weights), "w"(x));
  if (quad % 4 == 1) asm("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(partial) : "w"(weights), "w"(x));
  if (quad % 4 == 2) asm("sdot %0.4s, %1.16b, %2.4b[2]" : "+w"(partial) : "w"(weights), "w"(x));
  if (quad % 4 == 3) asm("sdot %0.4s, %1.16b, %2.4b[3]" : "+w"(partial) : "w"(weights), "w"(x));
  return partial;
#else
  using Pairs = Raw<u16, 2 * lanes>;
  const auto high_byte = [](Pairs pairs) WOOTZ_INLINE_LAMBDA {
    return bit_cast<Pairs>(bit_cast<Raw<i16, 2 * lanes>>(pairs) >> 8);
  };
  const auto both = [](Pairs products) WOOTZ_INLINE_LAMBDA {
    const auto words = bit_cast<Raw<i32>>(products);
    return bit_cast<Quads>((words << 16 >> 16) + (words >> 16));
  };
  const auto left = bit_cast<Pairs>(weights);
  const auto right = bit_cast<Pairs>(broadcast(run[quad]));
  return pinned(partial + both((left & 0xff) * high_byte(right << 8)) + both((left >> 8) * high_byte(right)));
#endif
}

WOOTZ_INLINE Quads factor_of(Raw<i32> value) { return bit_cast<Quads>(value); }
WOOTZ_INLINE Raw<i32> times(Quads partial, Quads factor) { return bit_cast<Raw<i32>>(partial * factor); }

#endif

}  // namespace wootz::kernels::isa
