#pragma once

#include "compiler/cuda/kernels/blocks/codes.hpp"
#include "compiler/cuda/kernels/blocks/instructions.hpp"

// A warp multiplies one stretch of a panel by some bands of records, all in shared memory. The weights are
// the left operand of each instruction, and in sums[band][i] the thread 4 * g + t has the panel's column
// 2 * g + i / 2 and the row row_of(band, 2 * t + i % 2).
namespace wootz::kernels::blocks {

// The row of the tile for a column of an instruction. Exchanging the last pairs puts the scales that a warp
// reads together in different banks.
WOOTZ_INLINE int row_of(int band, int column) { return band * band_rows + (column ^ column / 4); }

// This thread's part of a run of a band.
WOOTZ_INLINE Vec<u32, 2> part_of_band(const u8* records, int band, int run) {
  const int lane = threadIdx.x % warp_threads;
  return read<u32, 2>(records + row_of(band, lane / 4) * record_bytes + run * record_run_bytes, lane % 4 * 2);
}

// Sums are exact integers within a block. A minimum is one more product, as if it were each weight of its
// group.
template <BlockFormat format, int bands>
WOOTZ_INLINE void add_code_products(f32 (&sums)[bands][4], const u8* stretch, const u8* records, int steps) {
  using Run = Run<format>;
  constexpr int block_runs = Panel<format>::block_weights / BlockLayout::run;
  const u32 t = threadIdx.x % 4;
  const int column = threadIdx.x % warp_threads / 4 * 2;
#pragma unroll 1
  for (int first = 0; first < steps / BlockLayout::run; first += block_runs) {
    i32 scaled[bands][4] = {};
    i32 lowered[bands][4] = {};
#pragma unroll 1
    for (int index = first; index < first + block_runs; ++index) {
      const Run run(stretch, index);
      u32 weights[4];
      u32 minimums[4];
      i32 group_scales[2][2];  // By half and column.
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const Quads quads = Run::biased(t, [&](int line) { return read<u32, 2>(run.line(line), column)[i]; });
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const int group = half % Run::groups;
          weights[2 * half + i] = Run::unbiased(quads[half]);
          group_scales[half][i] =
              format.is_nested ? Run::group_scale(run.group_scales(group)[column + i]) : 1;
          minimums[2 * half + i] =
              every_byte * (format.is_nested ? Run::group_minimum(run.group_minimums(group)[column + i]) : 1);
        }
      }
#pragma unroll
      for (int band = 0; band < bands; ++band) {
        const Vec<u32, 2> x = part_of_band(records, band, index);
#pragma unroll
        for (int group = 0; group < Run::groups; ++group) {
          i32 dots[4] = {};
          if constexpr (Run::groups == 1) {
            multiply_bytes(dots, weights, x);
          } else {
            multiply_bytes(dots, weights, x, group);
          }
#pragma unroll
          for (int i = 0; i < 4; ++i) scaled[band][i] += group_scales[group][i / 2] * dots[i];
        }
        if constexpr (format.has_minimum) multiply_unsigned_bytes(lowered[band], minimums, x);
      }
    }

    const Run block(stretch, first);
    const Vec<u16, 2> scales = read<u16, 2>(block.scales(), column);
    const Vec<u16, 2> minimums = format.has_minimum ? read<u16, 2>(block.minimums(), column) : Vec<u16, 2>{};
#pragma unroll
    for (int band = 0; band < bands; ++band) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        f32 sum = Run::scale(scales[i / 2]) * static_cast<f32>(scaled[band][i]);
        if constexpr (format.has_minimum)
          sum -= Run::scale(minimums[i / 2]) * static_cast<f32>(lowered[band][i]);
        const u8* record = records + row_of(band, 2 * t + i % 2) * record_bytes;
        sums[band][i] += read<f32, 1>(record + record_scales, first)[0] * sum;
      }
    }
  }
}

// Floats as sums of two that the tensor cores see whole, but for the last bit or two.
template <int lanes>
struct Split {
  Vec<u32, lanes> high;
  Vec<u32, lanes> low;

  WOOTZ_INLINE explicit Split(Vec<u32, lanes> floats) {
#pragma unroll
    for (int i = 0; i < lanes; ++i) {
      high.lane[i] = (floats[i] + 0x1000) & 0xffffe000;
      low.lane[i] = __float_as_uint(__uint_as_float(floats[i]) - __uint_as_float(high[i]));
    }
  }
};

// Parts t and t + 4 of a run are its steps 2 * t and 2 * t + 1. Weights of 16 bits need no splitting.
template <BlockFormat format, int bands>
WOOTZ_INLINE void add_float_products(f32 (&sums)[bands][4], const u8* stretch, const u8* records, int steps) {
  using Panel = Panel<format>;
  const int t = threadIdx.x % 4;
  const int column = threadIdx.x % warp_threads / 4 * 2;
  // Tensor cores round towards zero, which must not add up over the whole depth.
  f32 of_stretch[bands][4] = {};
#pragma unroll 1
  for (int run = 0; run * Panel::run_steps < steps; ++run) {
    const auto weights = make_vector<4>([&](int i) {
      const int step = run * Panel::run_steps + 2 * t + i / 2;
      const auto pair = read<decltype(Panel::element()), 2>(stretch + step * Panel::block_bytes, column);
      return step < steps ? __float_as_uint(widen(pair[i % 2])) : 0U;
    });
    const Split<4> split(weights);
    const Vec<u32, 4> high = format.bits == 32 ? split.high : weights;
#pragma unroll
    for (int band = 0; band < bands; ++band) {
      const Split<2> x(part_of_band(records, band, run));
      if constexpr (format.bits == 32) multiply_tf32(of_stretch[band], split.low, x.high);
      multiply_tf32(of_stretch[band], high, x.low);
      multiply_tf32(of_stretch[band], high, x.high);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * bands; ++i) sums[i / 4][i % 4] += of_stretch[i / 4][i % 4];
}

}  // namespace wootz::kernels::blocks
