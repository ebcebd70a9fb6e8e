#pragma once

#include "compiler/cuda/kernels/loops.hpp"

// The sums of a contraction on their way through scratch memory. See
// compiler/cuda/schedules/epilogue_kernel.hpp.
namespace wootz::kernels {

WOOTZ_INLINE f32* scratch_sums(const Call& call) { return static_cast<f32*>(call.scratch); }

// Always in the same order, so always with the same bits.
template <class Count>
WOOTZ_INLINE auto total_of_parts(const f32* first, Index parts, Index part_stride, Count n) {
  auto total = load(aligned(first), n);
#pragma unroll 4
  for (Index part = 1; part < parts; ++part) total = add(total, load(aligned(first + part * part_stride), n));
  return total;
}

}  // namespace wootz::kernels
