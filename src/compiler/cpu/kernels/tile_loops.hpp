#pragma once

#include "compiler/cpu/kernels/tile.hpp"

// Exactly one translation unit of a library includes this file, and defines tile_loops as all_tile_loops().
namespace wootz::kernels {

template <int rows, int panels>
WOOTZ_INLINE void multiply_tile(const Band& band, Index tile) {
  constexpr int vectors_per_panel = panel_width / lanes;
  constexpr int vectors = panels * vectors_per_panel;
  const f32* left[rows];
  Vec<f32> sums[rows][vectors];
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
    left[row] = band.left[row];
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) sums[row][v] = Vec<f32>{};
  }

  const f32* right = band.right.data + tile * panels * band.right.stride;
  Prefetch ahead = band.prefetches[tile];
  for (Index tap = 0; tap < band.depth.taps; ++tap) {
    Index at = tap * band.depth.tap_stride;
#pragma GCC unroll 1
    for (Index steps = band.depth.run; steps > 0; --steps) {
      prefetch(ahead.address);
      ahead.address += ahead.step_bytes;
      Vec<f32> columns[vectors];
#pragma GCC unroll 8
      for (int v = 0; v < vectors; ++v) {
        columns[v] =
            load(right + v / vectors_per_panel * band.right.stride + v % vectors_per_panel * lanes, All{});
      }
#pragma GCC unroll 8
      for (int row = 0; row < rows; ++row) {
        const Vec<f32> element = splat(left[row][at]);
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v) sums[row][v] = fma(element, columns[v], sums[row][v]);
      }
      at += band.depth.step;
      right += band.right.step;
    }
  }

  f32* const stored = band.sums + tile * panels * panel_width;
  const bool accumulates = band.accumulates;
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) {
      f32* const sum = stored + row * block_width + v * lanes;
      store(sum, accumulates ? add(load(sum, All{}), sums[row][v]) : sums[row][v], All{});
    }
  }
}

template <int rows, int panels>
void multiply_band(const Band& __restrict band) {
#pragma GCC unroll 1
  for (Index tile = 0; tile < (panels == block_panels ? 1 : band.right.count / panels); ++tile)
    multiply_tile<rows, panels>(band, tile);
}

template <int rows = tile_rows, int panels = tile_panels(rows)>
constexpr TileLoops all_tile_loops() {
  TileLoops loops{};
  if constexpr (panels > 1) {
    loops = all_tile_loops<rows, panels - 1>();
  } else if constexpr (rows > 1) {
    loops = all_tile_loops<rows - 1>();
  }
  loops.by_shape[rows - 1][panels - 1] = multiply_band<rows, panels>;
  return loops;
}

}  // namespace wootz::kernels
