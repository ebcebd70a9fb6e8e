#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cuda/kernels/loops.hpp"

// A convolution with one filter for each channel, whose weights are [window rows, window columns, channels].
namespace wootz::kernels {

struct Depthwise {
  Index images;
  Index channels;
  Index image_stride;
  WindowAxis down;
  WindowAxis across;
};

// Each thread takes a vector of channels in a few neighbouring pixels, which share the weights and, once the
// loops are unrolled, most of their loads.
template <int pixels, int lanes, class Pixel, class Weight, class Epilogue>
WOOTZ_INLINE void convolve_depthwise(const Depthwise& shape, const Pixel* image, const Weight* weights,
                                     Epilogue epilogue) {
  const WindowAxis& down = shape.down;
  const WindowAxis& across = shape.across;
  const Index width = across.results;
  const Index extents[] = {shape.images, down.results, ceil_divide(width, pixels), shape.channels};
  for_each_vector<All<lanes>>(extents, [&](const auto& at, auto n) {
    const Index x = at[2] * pixels;
    const Index channel = at[3];
    const Pixel* const origin = image + at[0] * shape.image_stride + channel;
    const auto read = [&](WindowAxis::Position row, WindowAxis::Position column) {
      if (!down.has(row) || !across.has(column)) return Vec<f32, lanes>{};
      const auto offset = static_cast<Index>(row * down.pixel_stride + column * across.pixel_stride);
      return convert<f32>(load(aligned(origin + offset), n));
    };

    Vec<f32, lanes> sums[pixels] = {};
#pragma unroll 3
    for (int i = 0; i < down.window; ++i) {
#pragma unroll 8
      for (int j = 0; j < across.window; ++j) {
        const auto weight =
            convert<f32>(load(aligned(weights + (i * across.window + j) * shape.channels + channel), n));
#pragma unroll
        for (int pixel = 0; pixel < pixels; ++pixel) {
          const auto value = read(down.pixel(at[1], i), across.pixel(x + pixel, j));
          sums[pixel] = make_vector<lanes>(
              [&](int lane) { return fmaf(value[lane], weight[lane], sums[pixel][lane]); });
        }
      }
    }
    const Index row = (at[0] * down.results + at[1]) * width + x;
#pragma unroll
    for (int pixel = 0; pixel < pixels; ++pixel) {
      if (x + pixel < width) epilogue(row + pixel, channel, sums[pixel], n);
    }
  });
}

}  // namespace wootz::kernels
