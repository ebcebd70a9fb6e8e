#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Each result of a Winograd tile is a combination of the sums at all the tile's points, so its error is
// relative to those, and not to its own window. A huge pixel or weight makes them huge, and a result that it
// should not reach is what little is left when they cancel. NaN, infinity and overflow leave nothing at all.
namespace wootz::kernels {

// The sums of an ordinary tile have up to about 120 times the energy, or sum of squares, of one pixel's
// results. At this ratio the error has grown from 1e-6 of those to about 3e-5.
inline constexpr f32 most_cancellation = 1 << 15;

// A bit for each pixel, row by row, whose results from `begin` to `end` are too small next to sums of this
// energy.
template <int tile>
[[gnu::noinline]] u32 cancelled_pixels(const f32 (&results)[tile][tile][block_width], Index begin, Index end,
                                       f32 energy) {
  if (energy == 0) return 0;
  const Vec<f32> least_for_a_lane = splat(energy * (1 / most_cancellation / lanes));
  const auto squares_at = [&](int pixel) WOOTZ_INLINE_LAMBDA {
    Vec<f32> squares{};
#pragma GCC unroll 4
    for (Index at = begin; at < begin + panel_width; at += lanes) {
      if (at > begin && at >= end) break;
      const Vec<f32> value = load(results[pixel / tile][pixel % tile] + at, All{});
      squares = fma(value, value, squares);
    }
    return squares;
  };
  // Nothing is greater than NaN or infinity. Nearly always, some lane is large enough in every pixel.
  Vec<boolean> is_large = lt(least_for_a_lane, squares_at(0));
#pragma GCC unroll 16
  for (int pixel = 1; pixel < tile * tile; ++pixel)
    is_large = bit_and(is_large, lt(least_for_a_lane, squares_at(pixel)));
  if (any(is_large)) return 0;

  u32 cancelled = 0;
#pragma GCC unroll 1
  for (int pixel = 0; pixel < tile * tile; ++pixel)
    cancelled |= u32{!any(lt(least_for_a_lane, squares_at(pixel)))} << pixel;
  return cancelled;
}

}  // namespace wootz::kernels
