#pragma once

#include "compiler/cuda/kernels/blocks/instructions.hpp"
#include "compiler/cuda/kernels/blocks/operands.hpp"

// A BlockMatmul with few rows, which takes as long as reading its weights. A block of threads has one panel
// and one row, and its warps take the stretches in turn. Each loads a whole stretch at once, and quantises
// its activations while it waits, so there is no earlier launch, and no barrier until the end.
namespace wootz::kernels::blocks {

// Thread 4 * r + c takes run r of the columns from 4 * c.
template <BlockFormat format>
WOOTZ_INLINE void add_codes(f32 (&sums)[4], const Operands& operands, const u8* stretch, Index row,
                            Index first) {
  using Run = Run<format>;
  const int lane = threadIdx.x % warp_threads;
  const int column = lane % 4 * 4;
  // Past the end, the last run meets zeros.
  const Run run(stretch,
                least(lane / 4, Panel<format>::steps_from(first, operands.depth) / BlockLayout::run - 1));

  Vec<u32, 4> lines[format.bits];
#pragma unroll
  for (int line = 0; line < format.bits; ++line)
    lines[line] = stream<Vec<u32, 4>>(run.line(line) + 4 * column);
  const auto scales = stream<Vec<u16, 4>>(run.scales() + 2 * column);
  Vec<u16, 4> minimums = {};
  if constexpr (format.has_minimum) minimums = stream<Vec<u16, 4>>(run.minimums() + 2 * column);
  u32 group_scales[Run::groups];
  u32 group_minimums[Run::groups];
#pragma unroll
  for (int group = 0; group < Run::groups; ++group) {
    group_scales[group] = format.is_nested ? stream<u32>(run.group_scales(group) + column) : every_byte;
    group_minimums[group] =
        format.is_nested && format.has_minimum ? stream<u32>(run.group_minimums(group) + column) : every_byte;
  }

  const Quantized x = quantize_stretch<format>(operands, row, first);
  i32 dots[Run::groups][4] = {};
  i32 totals[Run::groups] = {};
#pragma unroll
  for (int t = 0; t < 4; ++t) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int group = half % Run::groups;
      const auto quad = static_cast<i32>(__shfl_sync(whole_warp, x.quads[half], t, 4));
      totals[group] = __dp4a(static_cast<i32>(every_byte), quad, totals[group]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Quads weights = Run::biased(t, [&](int line) { return lines[line][i]; });
        dots[group][i] = __dp4a(static_cast<i32>(weights[half]), quad, dots[group][i]);
      }
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    i32 scaled = 0;
    i32 lowered = 0;
#pragma unroll
    for (int group = 0; group < Run::groups; ++group) {
      scaled += Run::group_scale(group_scales[group] >> 8 * i) * (dots[group][i] - Run::bias * totals[group]);
      lowered += (format.is_nested ? Run::group_minimum(group_minimums[group] >> 8 * i) : 1) * totals[group];
    }
    f32 sum = Run::scale(scales[i]) * static_cast<f32>(scaled);
    if constexpr (format.has_minimum) sum -= Run::scale(minimums[i]) * static_cast<f32>(lowered);
    sums[i] += x.scale * sum;
  }
}

// A thread takes 16 bytes of columns, at every so many steps.
template <BlockFormat format, int columns>
WOOTZ_INLINE void add_floats(f32 (&sums)[columns], const Operands& operands, const u8* stretch, Index row,
                             Index first) {
  using Weights = Vec<decltype(Panel<format>::element()), columns>;
  constexpr int threads_across = panel_columns / columns;
  constexpr int loads = Panel<format>::stretch_bytes / (16 * warp_threads);
  const int lane = threadIdx.x % warp_threads;
  const int steps = Panel<format>::steps_from(first, operands.depth);
  Weights weights[loads] = {};
  f32 x[loads] = {};
#pragma unroll
  for (int i = 0; i < loads; ++i) {
    const int piece = i * warp_threads + lane;
    if (piece / threads_across >= steps) continue;
    weights[i] = stream<Weights>(stretch + 16 * piece);
    x[i] = operands.x[row * operands.depth + first + piece / threads_across];
  }
#pragma unroll
  for (int i = 0; i < loads; ++i) {
#pragma unroll
    for (int column = 0; column < columns; ++column) sums[column] += widen(weights[i][column]) * x[i];
  }
}

// The rows of a panel are neighbours in the grid, so that they share its weights in the cache.
WOOTZ_INLINE Index row_of_block(const Operands& operands) {
  return blockIdx.x % static_cast<u32>(operands.rows);
}
WOOTZ_INLINE Index panel_of_block(const Operands& operands) {
  return blockIdx.x / static_cast<u32>(operands.rows);
}

// For the time in which the last kernel is still running, and memory would be idle. There are no experts.
template <BlockFormat format>
WOOTZ_INLINE void prefetch_first_stretches(const Operands& operands) {
  using Panel = Panel<format>;
  const Index offset = threadIdx.x / warp_threads * Panel::stretch_bytes;
  const Index bytes = least<Index>(Panel::bytes(operands.depth) - offset, Panel::stretch_bytes);
  if (threadIdx.x % warp_threads == 0 && bytes > 0)
    prefetch(operands.panel<format>(0, panel_of_block(operands)) + offset, static_cast<u32>(bytes));
}

// Calls epilogue(row, column, sums, n).
template <BlockFormat format, bool by_expert, int warps, class Epilogue>
WOOTZ_INLINE void multiply_row(const Call& call, const Operands& operands, Epilogue epilogue) {
  using Panel = Panel<format>;
  constexpr int columns = Panel::is_float ? 128 / format.bits : 4;  // Of each thread.
  constexpr int threads_across = panel_columns / columns;
  // The shuffle tells the compiler that the loop is the same for the whole warp.
  const int warp = __shfl_sync(whole_warp, static_cast<int>(threadIdx.x / warp_threads), 0);
  const int lane = threadIdx.x % warp_threads;
  const Index row = row_of_block(operands);
  const Index panel = panel_of_block(operands);
  const Index expert = by_expert ? operands.expert_of(call, row) : 0;

  f32 sums[columns] = {};
  const u8* stretch = operands.panel<format>(expert, panel) + warp * Panel::stretch_bytes;
#pragma unroll 1
  for (Index first = warp * Panel::stretch_steps; first < operands.depth;
       first += warps * Panel::stretch_steps) {
    if constexpr (Panel::is_float) {
      add_floats<format>(sums, operands, stretch, row, first);
    } else {
      add_codes<format>(sums, operands, stretch, row, first);
    }
    stretch += warps * Panel::stretch_bytes;
  }

  __shared__ f32 of_warps[warps][panel_columns];
#pragma unroll
  for (int i = 0; i < columns; ++i) {
#pragma unroll
    for (int distance = threads_across; distance < warp_threads; distance *= 2)
      sums[i] += __shfl_xor_sync(whole_warp, sums[i], distance);
    if (lane < threads_across) of_warps[warp][lane * columns + i] = sums[i];
  }
  __syncthreads();
  const Index column = panel * panel_columns + threadIdx.x;
  if (threadIdx.x >= panel_columns || column >= operands.columns) return;
  f32 sum = 0;
#pragma unroll
  for (int i = 0; i < warps; ++i) sum += of_warps[i][threadIdx.x];
  epilogue(row, column, splat(sum), All<1>{});
}

}  // namespace wootz::kernels::blocks
