#pragma once

#include "compiler/cuda/kernels/vector.hpp"

// The PTX that the kernels for packed weights need.
namespace wootz::kernels::blocks {

// Loads 4, 8 or 16 aligned bytes that are used once, so that they do not push activations out of the first
// cache. Being volatile, these stay together ahead of the arithmetic.
template <class Value>
WOOTZ_INLINE Value stream(const u8* source) {
  u32 w[sizeof(Value) / 4];
  if constexpr (sizeof(Value) == 16) {
    asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(source));
  } else if constexpr (sizeof(Value) == 8) {
    asm volatile("ld.global.L1::no_allocate.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(source));
  } else {
    asm volatile("ld.global.L1::no_allocate.u32 %0, [%1];" : "=r"(w[0]) : "l"(source));
  }
  return bit_cast<Value>(w);
}

// Starts to bring some multiple of 16 bytes into the second cache, on chips that overlap launches.
WOOTZ_INLINE void prefetch([[maybe_unused]] const u8* source, [[maybe_unused]] u32 bytes) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(source), "r"(bytes));
#endif
}

// These many threads start to copy a multiple of 16 bytes to shared memory.
template <int threads>
WOOTZ_INLINE void start_copy(u8* shared, const u8* source, u32 bytes) {
  const size_t destination = __cvta_generic_to_shared(shared);
#pragma unroll 1  // Or each copy would keep an address in registers.
  for (u32 at = threadIdx.x % threads * 16; at < bytes; at += threads * 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"l"(destination + at), "l"(source + at)
                 : "memory");
}

// Waits for those of the whole block.
WOOTZ_INLINE void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// In each of these products a warp adds 16 rows of `a` times 8 columns of `b` to `sums`. The thread 4 * g + t
// has these, where a part is a word and a run has eight:
//
//   a[i]     part t + 4 * (i / 2) of row g + 8 * (i % 2);
//   b[i]     part t + 4 * i of column g;
//   sums[i]  row g + 8 * (i / 2) and column 2 * t + i % 2.
WOOTZ_INLINE void multiply_bytes(i32 (&sums)[4], const u32 (&a)[4], Vec<u32, 2> b) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Only `a` is unsigned.
WOOTZ_INLINE void multiply_unsigned_bytes(i32 (&sums)[4], const u32 (&a)[4], Vec<u32, 2> b) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Takes one half of the run.
WOOTZ_INLINE void multiply_bytes(i32 (&sums)[4], const u32 (&a)[4], Vec<u32, 2> b, int half) {
  asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(b[half]));
}

// The words are floats, of which it sees 11 significant bits.
WOOTZ_INLINE void multiply_tf32(f32 (&sums)[4], Vec<u32, 4> a, Vec<u32, 2> b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

}  // namespace wootz::kernels::blocks
