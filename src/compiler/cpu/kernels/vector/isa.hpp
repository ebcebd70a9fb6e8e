#pragma once

#include "compiler/cpu/kernels/vector/raw.hpp"

// The special instructions of the target being compiled for. portable.hpp describes them.
#if defined(WOOTZ_AVX512)
#include "compiler/cpu/kernels/vector/avx512.hpp"
#elif defined(WOOTZ_AVX2)
#include "compiler/cpu/kernels/vector/avx2.hpp"
#elif defined(__aarch64__)
#include "compiler/cpu/kernels/vector/neon.hpp"
#else
#include "compiler/cpu/kernels/vector/portable.hpp"
#endif

namespace wootz::kernels::isa {

#if defined(WOOTZ_AVX512) || defined(WOOTZ_AVX2)
#define WOOTZ_REGISTER "v"
#elif defined(__aarch64__)
#define WOOTZ_REGISTER "w"
#else
#define WOOTZ_REGISTER "x"
#endif

// Keeps a compiler from merging the operations on either side. It would regroup a chain of additions into a
// tree, say, whose terms do not fit in registers.
template <class V>
WOOTZ_INLINE V pinned(V vector) {
  asm("" : "+" WOOTZ_REGISTER(vector));
  return vector;
}

// narrow<bf16>, except that a subnormal may become zero, and a NaN may keep some of its payload.
WOOTZ_INLINE Raw<u16> narrow_roughly(Raw<f32> x) {
#if defined(WOOTZ_AVX512) && defined(__AVX512BF16__)
  Raw<u16> half;
  asm("vcvtneps2bf16 %1, %0" : "=v"(half) : "v"(x));
  return half;
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  Raw<u16> half;
  asm("bfcvtn %0.4h, %1.4s" : "=w"(half) : "w"(x));
  return half;
#else
  return narrow<bf16>(x);
#endif
}

// Halves go to the even neighbour. NaN gives 0 or the smallest integer.
WOOTZ_INLINE Raw<i32> nearest_integers(Raw<f32> x) {
  Raw<i32> whole;
#ifdef __aarch64__
  asm("fcvtns %0.4s, %1.4s" : "=w"(whole) : "w"(x));
#elif defined(__AVX__)
  asm("vcvtps2dq %1, %0" : "=v"(whole) : "v"(x));
#else
  asm("cvtps2dq %1, %0" : "=x"(whole) : "x"(x));
#endif
  return whole;
}

}  // namespace wootz::kernels::isa
