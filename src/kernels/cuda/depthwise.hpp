#pragma once

#include "kernels/cuda/loops.hpp"

// A convolution with one filter for each channel, whose weights are [window rows, window columns, channels].
namespace wootz::kernels {

struct Depthwise {
  // Of the result.
  Index images;
  Index height;
  Index width;
  Index channels;

  int window_rows;
  int window_columns;
  // Along a line of the image, in pixels.
  Index stride;
  Index dilation;
  // In elements of the image.
  Index window_row_stride;
  Index pixel_stride;
};

// Each thread takes a vector of channels in a few neighbouring pixels, which share the weights and, once the
// loops are unrolled, most of their loads. line(image, y) is where the first window of a line starts.
template <int pixels, int lanes, class Line, class Epilogue>
WOOTZ_INLINE void convolve_depthwise(const Depthwise& shape, Line line, const f32* weights,
                                     Epilogue epilogue) {
  const Index extents[] = {shape.images, shape.height, ceil_divide(shape.width, pixels), shape.channels};
  for_each_vector<All<lanes>>(extents, [&](const auto& at, auto n) {
    const Index x = at[2] * pixels;
    const Index channel = at[3];
    const f32* const corner = line(at[0], at[1]) + x * shape.stride * shape.pixel_stride + channel;
    // Pixels past the end of the line read no further than this, and are dropped.
    const Index last = (least<Index>(shape.width - x, pixels) - 1) * shape.stride +
                       (shape.window_columns - 1) * shape.dilation;

    Vec<f32, lanes> sums[pixels] = {};
#pragma unroll 3
    for (int i = 0; i < shape.window_rows; ++i) {
#pragma unroll 8
      for (int j = 0; j < shape.window_columns; ++j) {
        const auto weight =
            load(aligned(weights + (i * shape.window_columns + j) * shape.channels + channel), n);
#pragma unroll
        for (int pixel = 0; pixel < pixels; ++pixel) {
          const Index along = least(pixel * shape.stride + j * shape.dilation, last);
          const auto value =
              load(aligned(corner + i * shape.window_row_stride + along * shape.pixel_stride), n);
          sums[pixel] = make_vector<lanes>(
              [&](int lane) { return fmaf(value[lane], weight[lane], sums[pixel][lane]); });
        }
      }
    }
    const Index row = (at[0] * shape.height + at[1]) * shape.width + x;
#pragma unroll
    for (int pixel = 0; pixel < pixels; ++pixel) {
      if (x + pixel < shape.width) epilogue(row + pixel, channel, sums[pixel], n);
    }
  });
}

}  // namespace wootz::kernels
