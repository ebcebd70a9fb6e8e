#pragma once

#include "kernels/cpu/loops.hpp"

// Convolution with one filter for each channel. Channels are the lanes. A strip is a few pixels side by side,
// which share their weights and whatever their windows have in common.
namespace wootz::kernels {

struct Depthwise {
  Index lines = 0;  // Of the result, in all images.
  Index width = 0;
  Index channels = 0;
  Index strips_per_task = 1;
  Index window_rows = 1;
  Index window_columns = 1;
  Index row_stride = 0;    // From one row of a window to the next.
  Index pixel_stride = 0;  // Of the image.
};

// `stride` and `dilation` are along a line, and `taps` divides the columns of the window.
template <int strip, Index stride, Index dilation, int taps>
struct DepthwiseStrip {
  // Adds one row of `taps` weights. Only the first `count` pixels exist.
  template <class Count>
  WOOTZ_INLINE static void add_taps(Vec<f32> (&sums)[strip], Index count, const f32* image,
                                    const f32* weights, const Depthwise& shape, Count n) {
    Vec<f32> factors[taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < taps; ++tap) factors[tap] = load(weights + tap * shape.channels, n);
    const Index last = (count - 1) * stride + (taps - 1) * dilation;
    const auto pixel_at = [&](Index x) WOOTZ_INLINE_LAMBDA {
      return load(image + least(x, last) * shape.pixel_stride, n);
    };
    // The compiler loads a pixel once, and in this order it need not keep many.
#pragma GCC unroll 8
    for (int i = 0; i < strip; ++i) {
#pragma GCC unroll 8
      for (int tap = 0; tap < taps; ++tap)
        sums[i] = fma(pixel_at(i * stride + tap * dilation), factors[tap], sums[i]);
    }
  }

  // window(line) locates the first window of a line, and weights are [window rows, window columns, channels].
  // epilogue(pixel, channel, sums, count) takes each vector of the result.
  template <class Window, class Epilogue>
  WOOTZ_INLINE static void convolve(const Part& part, const Depthwise& shape, Window window,
                                    const f32* weights, Epilogue epilogue) {
    const Index grid[] = {shape.lines, ceil_divide(shape.width, strip)};
    const Index start = part.task * shape.strips_per_task;
    const Index strips = least(shape.strips_per_task, grid[0] * grid[1] - start);
    Odometer<2, 2> place(grid, start + part.begin(strips));
    for (Index left = part.end(strips) - part.begin(strips); left > 0; --left, place.advance()) {
      const Index x = place.at[1] * strip;
      const Index count = shape.width % strip == 0 ? strip : least(strip, shape.width - x);
      const Index first = place.at[0] * shape.width + x;
      const f32* const corner = window(place.at[0]) + x * stride * shape.pixel_stride;
      along(0, shape.channels, [&](Index channel, auto n) WOOTZ_INLINE_LAMBDA {
        Vec<f32> sums[strip] = {};
        const f32* row_weights = weights + channel;
#pragma GCC unroll 1
        for (Index row = 0; row < shape.window_rows; ++row) {
#pragma GCC unroll 1
          for (Index column = 0; column < shape.window_columns;
               column += taps, row_weights += taps * shape.channels) {
            add_taps(sums, count,
                     corner + row * shape.row_stride + column * dilation * shape.pixel_stride + channel,
                     row_weights, shape, n);
          }
        }
        // A copy, so that the epilogue's loop does not keep the sums out of registers.
        Vec<f32> finished[strip];
#pragma GCC unroll 8
        for (int i = 0; i < strip; ++i) finished[i] = sums[i];
#pragma GCC unroll 1
        for (Index i = 0; i < count; ++i) epilogue(first + i, channel, finished[i], n);
      });
    }
  }
};

}  // namespace wootz::kernels
