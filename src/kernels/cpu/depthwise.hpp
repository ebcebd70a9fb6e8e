#pragma once

#include "kernels/cpu/loops.hpp"

// Convolution with one filter for each channel. Channels are the lanes, and each weight serves several
// pixels.
namespace wootz::kernels {

struct Depthwise {
  Index pixels = 0;
  Index channels = 0;
  Index pixels_per_task = 1;
  Index window_rows = 1;
  Index row_stride = 0;
  Index window_columns = 1;
  Index column_stride = 0;
};

// window(pixel) locates a window's first element, and weights are [window rows, window columns, channels].
// epilogue(pixel, channel, sums, count) takes each vector of the result.
template <class Window, class Epilogue>
WOOTZ_INLINE void convolve_depthwise(Index task, const Depthwise& shape, Window window, const f32* weights,
                                     Epilogue epilogue) {
  constexpr int together = 8;  // Enough independent sums to hide the latency of a multiply-add.
  const Index end = least((task + 1) * shape.pixels_per_task, shape.pixels);
  for (Index first = task * shape.pixels_per_task; first < end; first += together) {
    const f32* windows[together];
    for (int i = 0; i < together; ++i) windows[i] = window(least(first + i, end - 1));

    along(0, shape.channels, [&](Index channel, auto n) WOOTZ_INLINE_LAMBDA {
      Vec<f32> sums[together] = {};
      const f32* tap = weights + channel;
#pragma GCC unroll 1
      for (Index row = 0; row < shape.window_rows; ++row) {
        for (Index column = 0; column < shape.window_columns; ++column, tap += shape.channels) {
          const Vec<f32> weight = load(tap, n);
          const Index offset = row * shape.row_stride + column * shape.column_stride + channel;
#pragma GCC unroll 8
          for (int i = 0; i < together; ++i) sums[i] = fma(load(windows[i] + offset, n), weight, sums[i]);
        }
      }
      // A copy, so that the epilogue's loop does not keep the sums out of registers.
      Vec<f32> finished[together];
#pragma GCC unroll 8
      for (int i = 0; i < together; ++i) finished[i] = sums[i];
#pragma GCC unroll 1
      for (Index i = 0; i < least(together, end - first); ++i) epilogue(first + i, channel, finished[i], n);
    });
  }
}

}  // namespace wootz::kernels
