#pragma once

#include "compiler/cuda/kernels/blocks/operands.hpp"
#include "compiler/cuda/kernels/blocks/tile_products.hpp"

// A BlockMatmul with many rows, on the tensor cores. Its kernels sort the rows by expert if there are any,
// make records of them, and multiply tiles.
namespace wootz::kernels::blocks {

// A row's place is its number in the order of experts.
struct Scratch {
  u8* records = nullptr;  // [stretches, places]
  i32* rows = nullptr;    // At each place.
  i32* ends = nullptr;    // Of each expert's places.
};

// Each block takes one expert. The order of its rows may vary, but has no effect on any sum.
WOOTZ_INLINE void sort_rows(const Call& call, const Operands& operands, const Scratch& scratch) {
  __shared__ i32 next;
  if (threadIdx.x == 0) next = 0;
  __syncthreads();
  i32 earlier = 0;
  for (Index row = threadIdx.x; row < operands.rows; row += blockDim.x)
    earlier += operands.expert_of(call, row) < blockIdx.x ? 1 : 0;
  atomicAdd(&next, earlier);
  __syncthreads();
  for (Index row = threadIdx.x; row < operands.rows; row += blockDim.x) {
    if (operands.expert_of(call, row) == blockIdx.x)
      scratch.rows[atomicAdd(&next, 1)] = static_cast<i32>(row);
  }
  __syncthreads();
  if (threadIdx.x == 0) scratch.ends[blockIdx.x] = next;
}

// Each warp makes one.
template <BlockFormat format, bool by_expert>
WOOTZ_INLINE void make_records(const Operands& operands, const Scratch& scratch) {
  const int lane = threadIdx.x % warp_threads;
  const Index index =
      static_cast<Index>(blockIdx.x) * (blockDim.x / warp_threads) + threadIdx.x / warp_threads;
  const Index first = index / operands.rows * Panel<format>::stretch_steps;
  if (first >= operands.depth) return;
  const Index place = index % operands.rows;
  const Index row = by_expert ? scratch.rows[place] : place;
  u8* const record = scratch.records + index * record_bytes;
  if constexpr (Panel<format>::is_float) {
    const Some<2> n = {Panel<format>::steps_from(first, operands.depth) - 2 * lane};
    const Vec<f32, 2> x = load(operands.x + row * operands.depth + first + 2 * lane, n);
    store(aligned(reinterpret_cast<f32*>(record) + 2 * lane), x, All<2>{});
  } else {
    const Quantized x = quantize_stretch<format>(operands, row, first);
    store(aligned(reinterpret_cast<u32*>(record) + 2 * lane), x.quads, All<2>{});
    if (lane % 4 == 0) reinterpret_cast<f32*>(record + record_scales)[lane / 4] = x.scale;
  }
}

// Adds a warp's panel times the records from this place on. Rows past `rows` get sums without meaning.
template <BlockFormat format, int bands>
WOOTZ_INLINE void add_tile(f32 (&sums)[bands][4], u8* shared, const Operands& operands, const u8* panel,
                           const u8* records, int rows) {
  using Panel = Panel<format>;
  constexpr int height = bands * band_rows;
  constexpr int stage = stage_bytes(format, height);
  const int weights = height * record_bytes + threadIdx.x / warp_threads * Panel::stretch_bytes;
  const auto fetch = [&](Index first, u8* to) {
    if (first >= operands.depth) return;
    const auto bytes = static_cast<u32>(Panel::bytes(Panel::steps_from(first, operands.depth)));
    start_copy<warp_threads>(to + weights, panel, bytes);
    start_copy<tile_panels * warp_threads>(to, records, rows * record_bytes);
    panel += Panel::stretch_bytes;
    records += operands.rows * record_bytes;
  };

  fetch(0, shared);
  int current = 0;
#pragma unroll 1
  for (Index first = 0; first < operands.depth; first += Panel::stretch_steps, current ^= stage) {
    finish_copies();  // All have also left the other stage.
    fetch(first + Panel::stretch_steps, shared + (current ^ stage));
    const int steps = Panel::steps_from(first, operands.depth);
    if constexpr (Panel::is_float) {
      add_float_products<format>(sums, shared + current + weights, shared + current, steps);
    } else {
      add_code_products<format>(sums, shared + current + weights, shared + current, steps);
    }
  }
  __syncthreads();
}

// Calls visit(row, column, sums) for every four columns, with neighbouring threads along a row. Passing
// through shared memory also leaves one copy of the epilogue in the code.
template <int bands, class Visit>
WOOTZ_INLINE void visit_tile(const f32 (&sums)[bands][4], f32* shared, int rows, Visit visit) {
  constexpr int across = tile_panels * panel_columns / 4;
  constexpr int stride = 4 * across + 4;
#pragma unroll
  for (int i = 0; i < 4 * bands; ++i) {
    const int row = row_of(i / 4, threadIdx.x % 4 * 2 + i % 2);
    shared[row * stride + threadIdx.x / 4 * 2 + i % 4 / 2] = sums[i / 4][i % 4];
  }
  __syncthreads();
  const int column = threadIdx.x % across * 4;
#pragma unroll 1
  for (int row = threadIdx.x / across; row < rows; row += tile_panels * warp_threads / across)
    visit(row, column, load(aligned(shared + row * stride + column), All<4>{}));
  __syncthreads();
}

// The grid is [experts, groups of panels, shares], and the shares take an expert's tiles in turn. They run
// side by side, and so share its weights in the cache. Calls epilogue(row, column, sums, n).
template <BlockFormat format, bool by_expert, int height, class Count, class Epilogue>
WOOTZ_INLINE void multiply_tiles(const Operands& operands, const Scratch& scratch, u32 shares,
                                 Epilogue epilogue) {
  extern __shared__ uint4 stages[];
  const auto groups = static_cast<u32>(ceil_divide(operands.panel_count(), tile_panels));
  const Index first_panel = Index{blockIdx.x / shares % groups} * tile_panels;
  const Index expert = by_expert ? blockIdx.x / shares / groups : 0;
  const Index start = expert > 0 ? scratch.ends[expert - 1] : 0;
  const Index end = by_expert ? scratch.ends[expert] : operands.rows;
  const u8* panel = operands.panel<format>(
      expert, least(first_panel + threadIdx.x / warp_threads, operands.panel_count() - 1));

  for (Index place = start + Index{blockIdx.x % shares} * height; place < end;
       place += Index{shares} * height) {
    const auto rows = static_cast<int>(least<Index>(end - place, height));
    f32 sums[height / band_rows][4] = {};
    add_tile<format>(sums, reinterpret_cast<u8*>(stages), operands, panel,
                     scratch.records + place * record_bytes, rows);
    visit_tile(sums, reinterpret_cast<f32*>(stages), rows, [&](int down, int across, Vec<f32, 4> v) {
      const Index row = by_expert ? scratch.rows[place + down] : place + down;
      const Index column = first_panel * panel_columns + across;
      if (column >= operands.columns) return;
      if constexpr (same_type<Count, All<4>>) {
        epilogue(row, column, v, Count{});
      } else {
        epilogue(row, column, v, Count{static_cast<int>(least<Index>(operands.columns - column, 4))});
      }
    });
  }
}

}  // namespace wootz::kernels::blocks
