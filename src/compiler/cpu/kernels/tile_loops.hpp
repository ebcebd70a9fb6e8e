#pragma once

#include "compiler/cpu/kernels/tile.hpp"

// A library has one translation unit for each TileLoops that it uses, which includes this file and
// instantiates it.
namespace wootz::kernels {

template <class Right, int rows, int panels>
WOOTZ_INLINE void multiply_tile(const Band& band, Index tile) {
  constexpr int vectors_per_panel = panel_width / lanes;
  constexpr int vectors = panels * vectors_per_panel;
  const auto offset_of = [](int v, Index panel_stride) WOOTZ_INLINE_LAMBDA {
    return v / vectors_per_panel * panel_stride + v % vectors_per_panel * lanes;
  };
  const f32* left[rows];
  Vec<f32> sums[rows][vectors];
#pragma GCC unroll 8
  for (int row = 0; row < rows; ++row) {
    left[row] = band.left[row];
#pragma GCC unroll 8
    for (int v = 0; v < vectors; ++v) sums[row][v] = Vec<f32>{};
  }

  const Right* right = band.right.start_of<Right>(tile * panels);
  // A block of several bands has none that is short.
  const bool copies = is_half<Right> && 2 * rows > tile_rows && band.widened != nullptr;
  f32* copy = copies ? band.widened + tile * panels * widened_panel_stride : nullptr;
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
        columns[v] = convert<f32>(load(right + offset_of(v, band.right.stride), All{}));
      }
      if (copies) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v) store(copy + offset_of(v, widened_panel_stride), columns[v], All{});
        copy += panel_width;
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

template <class Right, int rows, int panels>
void multiply_band(const Band& __restrict band) {
#pragma GCC unroll 1
  for (Index tile = 0; tile < (panels == block_panels ? 1 : band.right.count / panels); ++tile)
    multiply_tile<Right, rows, panels>(band, tile);
}

template <class Right, int rows = tile_rows, int panels = tile_panels(rows)>
constexpr TileLoops<Right> all_tile_loops() {
  TileLoops<Right> loops{};
  if constexpr (panels > 1) {
    loops = all_tile_loops<Right, rows, panels - 1>();
  } else if constexpr (rows > 1) {
    loops = all_tile_loops<Right, rows - 1>();
  }
  loops.by_shape[rows - 1][panels - 1] = multiply_band<Right, rows, panels>;
  return loops;
}

template <class Right>
constinit const TileLoops<Right> TileLoops<Right>::all = all_tile_loops<Right>();

}  // namespace wootz::kernels
