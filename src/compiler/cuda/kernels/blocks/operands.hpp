#pragma once

#include "compiler/cuda/kernels/blocks/codes.hpp"
#include "compiler/cuda/kernels/checks.hpp"

// The operands of an ir::BlockMatmul, and how its activations are rounded.
namespace wootz::kernels::blocks {

struct Operands {
  const f32* x = nullptr;
  bool x_is_aligned = false;  // To 16 bytes.
  const u8* panels = nullptr;
  Index rows = 0;
  Index depth = 0;
  Index columns = 0;
  Index experts = 1;
  const i64* chosen = nullptr;
  Index check = 0;  // Of the chosen experts.

  WOOTZ_INLINE Index panel_count() const { return ceil_divide(columns, panel_columns); }
  WOOTZ_INLINE Index expert_of(const Call& call, Index row) const {
    return checked_index(call, check, chosen[row], experts, false);
  }
  template <BlockFormat format>
  WOOTZ_INLINE const u8* panel(Index expert, Index index) const {
    return panels + (expert * panel_count() + index) * Panel<format>::bytes(depth);
  }
};

struct Quantized {
  Quads quads;
  f32 scale;
};

// A warp rounds the stretch of a row that starts at step `first`. Thread 4 * r + t gets quads t of run r,
// which are zero past the end.
template <BlockFormat format>
WOOTZ_INLINE Quantized quantize_stretch(const Operands& operands, Index row, Index first) {
  const int lane = threadIdx.x % warp_threads;
  const int step = lane / 4 * BlockLayout::run + lane % 4 * 4;
  Vec<f32, 4> x[2] = {};
  if (step < Panel<format>::steps_from(first, operands.depth)) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const f32* source = operands.x + row * operands.depth + first + (step + 16 * half);
      x[half] = operands.x_is_aligned ? load(aligned(source), All<4>{}) : load(source, All<4>{});
    }
  }

  // Magnitudes are in the order of their bits, with NaN last, so that it reaches the result.
  u32 largest = __float_as_uint(1e-30F);
#pragma unroll
  for (int i = 0; i < 8; ++i) largest = greatest(largest, __float_as_uint(x[i / 4][i % 4]) & 0x7fffffff);
  if constexpr (format.is_nested) {
    largest = __reduce_max_sync(whole_warp, largest);
  } else {
    largest = greatest(largest, __shfl_xor_sync(whole_warp, largest, 1));
    largest = greatest(largest, __shfl_xor_sync(whole_warp, largest, 2));
  }
  const f32 reach = __uint_as_float(largest);
  const f32 inverse = 127 / reach;

  // The sum has the nearest integer in its low bits, and is quicker than a conversion.
  const auto nearest = [&](f32 value) {
    return __float_as_uint(__fadd_rn(__fmul_rn(value, inverse), 0x1.8p23F));
  };
  const auto quad = [&](Vec<f32, 4> v) {
    return __byte_perm(__byte_perm(nearest(v[0]), nearest(v[1]), 0x40),
                       __byte_perm(nearest(v[2]), nearest(v[3]), 0x40), 0x5410);
  };
  return {{quad(x[0]), quad(x[1])}, reach * (1.0F / 127)};
}

}  // namespace wootz::kernels::blocks
