#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Each result of a Winograd tile is a combination of the sums at all the tile's points, so its error is
// relative to those, and not to its own window. A huge pixel or weight makes them huge, and a result that it
// should not reach is what little is left when they cancel. NaN, infinity and overflow leave nothing at all.
namespace wootz::kernels {

// The sums of an ordinary tile have up to about 120 times the energy, or sum of squares, of one pixel's
// results. At this ratio the error has grown from 1e-6 of those to about 3e-5.
inline constexpr f32 most_cancellation = 1 << 15;

// A bit for each pixel, row by row, whose first `columns` results are too small next to sums of this energy.
template <int tile>
[[gnu::noinline]] u32 cancelled_pixels(const f32 (&results)[tile][tile][block_width], Index columns,
                                       f32 energy) {
  if (energy == 0) return 0;
  const Vec<f32> least_for_a_lane = splat(energy * (1 / most_cancellation / lanes));
  u32 cancelled = 0;
#pragma GCC unroll 1
  for (int y = 0; y < tile; ++y) {
    Vec<f32> squares[tile] = {};
#pragma GCC unroll 1
    for (Index at = 0; at < columns; at += lanes) {
#pragma GCC unroll 4
      for (int x = 0; x < tile; ++x) {
        const Vec<f32> value = load(results[y][x] + at, All{});
        squares[x] = fma(value, value, squares[x]);
      }
    }
    // Nothing is greater than NaN or infinity.
#pragma GCC unroll 4
    for (int x = 0; x < tile; ++x) cancelled |= u32{!any(lt(least_for_a_lane, squares[x]))} << (y * tile + x);
  }
  return cancelled;
}

}  // namespace wootz::kernels
