// Instructions that move memory: loads with hints for the caches, and asynchronous copies.
#pragma once

#include "language.hpp"
#include "vectors.hpp"

inline size_t __cvta_generic_to_shared(const void* address) { return reinterpret_cast<size_t>(address); }
// Here one instruction reaches every kind of memory.
inline bool __isGlobal(const void*) { return true; }

namespace standin::ptx {

inline void ld_global_L1__no_allocate_u32(unsigned& x, const void* from) {
  x = *static_cast<const unsigned*>(from);
}
inline void ld_global_L1__no_allocate_v2_u32(unsigned& x, unsigned& y, const void* from) {
  const uint2 words = *static_cast<const uint2*>(from);
  x = words.x;
  y = words.y;
}
inline void ld_global_L1__no_allocate_L2__128B_v4_u32(unsigned& x, unsigned& y, unsigned& z, unsigned& w,
                                                      const void* from) {
  const uint4 words = *static_cast<const uint4*>(from);
  x = words.x;
  y = words.y;
  z = words.z;
  w = words.w;
}

inline void st_global_v4_u32(void* to, unsigned x, unsigned y, unsigned z, unsigned w) {
  *static_cast<uint4*>(to) = {x, y, z, w};
}

// A destination holds NaNs until its thread waits.
struct PendingCopies {
  static constexpr int most = 64;
  int count;
  uint4* destinations[most];
  uint4 values[most];
};
inline PendingCopies& pending_copies() {
  static PendingCopies of_threads[1024];
  return of_threads[threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)];
}

inline void cp_async_cg_shared_global(size_t to, const void* from, int bytes) {
  PendingCopies& pending = pending_copies();
  if (bytes != sizeof(uint4)) standin_fail("cp.async.cg copies 16 bytes");
  if (pending.count == pending.most) standin_fail("a thread has more pending copies than the stand-in holds");
  pending.values[pending.count] = *static_cast<const uint4*>(from);
  *(pending.destinations[pending.count++] = reinterpret_cast<uint4*>(to)) = {~0U, ~0U, ~0U, ~0U};
}
inline void cp_async_wait_all() {
  PendingCopies& pending = pending_copies();
  for (int i = 0; i < pending.count; ++i) *pending.destinations[i] = pending.values[i];
  pending.count = 0;
}

#if __CUDA_ARCH__ >= 900
inline void cp_async_bulk_prefetch_L2_global(const void* from, unsigned bytes) {
  if ((reinterpret_cast<size_t>(from) | bytes) % 16 != 0) standin_fail("a bulk prefetch is not aligned");
}
#endif

}  // namespace standin::ptx
