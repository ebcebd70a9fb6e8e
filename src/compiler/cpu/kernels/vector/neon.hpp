#pragma once

#include "compiler/cpu/kernels/vector/portable.hpp"

// What the NEON of every ARMv8 CPU does better than portable.hpp.
namespace wootz::kernels::isa {

// Not in assembly, so that the compiler can take an operand from one lane instead of broadcasting it.
template <>
WOOTZ_INLINE Raw<f32> fma<f32>(Raw<f32> a, Raw<f32> b, Raw<f32> c) {
#ifdef __clang__
#pragma clang fp contract(on)
  return a * b + c;
#else
  return __builtin_aarch64_fmav4sf(a, b, c);
#endif
}

template <>
WOOTZ_INLINE Raw<f32> round<f32>(Raw<f32> x) {
  asm("frintn %0.4s, %1.4s" : "=w"(x) : "w"(x));
  return x;
}
template <>
WOOTZ_INLINE Raw<f32> floor<f32>(Raw<f32> x) {
  asm("frintm %0.4s, %1.4s" : "=w"(x) : "w"(x));
  return x;
}
template <>
WOOTZ_INLINE Raw<f32> trunc<f32>(Raw<f32> x) {
  asm("frintz %0.4s, %1.4s" : "=w"(x) : "w"(x));
  return x;
}

template <>
WOOTZ_INLINE Raw<f32> sqrt<f32>(Raw<f32> x) {
  asm("fsqrt %0.4s, %1.4s" : "=w"(x) : "w"(x));
  return x;
}

template <>
WOOTZ_INLINE bool any<i32>(Raw<i32> mask) {
  asm("umaxp %0.4s, %1.4s, %1.4s" : "=w"(mask) : "w"(mask));
  return bit_cast<Raw<u64, 2>>(mask)[0] != 0;
}

template <>
WOOTZ_INLINE Raw<f32> widen<bf16>(Raw<u16> half) {
  Raw<f32> wide;
  asm("shll %0.4s, %1.4h, #16" : "=w"(wide) : "w"(half));  // GCC would move one lane at a time.
  return wide;
}
template <>
WOOTZ_INLINE Raw<f32> widen<f16>(Raw<u16> half) {
  Raw<f32> wide;
  asm("fcvtl %0.4s, %1.4h" : "=w"(wide) : "w"(half));
  return wide;
}
template <>
WOOTZ_INLINE Raw<u16> narrow<f16>(Raw<f32> x) {
  Raw<u16> half;
  asm("fcvtn %0.4h, %1.4s" : "=w"(half) : "w"(x));
  return half;
}

}  // namespace wootz::kernels::isa
