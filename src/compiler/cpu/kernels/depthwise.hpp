#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/loops.hpp"

// Convolution with one filter for each channel. Channels are the lanes. A strip is a few pixels side by side,
// which share their weights and whatever their windows have in common.
namespace wootz::kernels {

struct Depthwise {
  const void* image = nullptr;
  const void* weights = nullptr;  // [window rows, window columns, channels]
  Index images = 0;
  Index channels = 0;
  Index strips_per_task = 1;
  Index image_stride = 0;
  WindowAxis down;
  WindowAxis across;
};

// A strip reads its pixels through a table of addresses, in which padding is a pixel of zeros. So the loop
// over channels has no tests, and no padded image is stored. Scratch holds the zeros and then the table.
//
// `stride` and `dilation` are along a line. A run is `taps` columns of one row of the window. 16-bit
// pixels and weights are widened as they are loaded.
template <int strip, Index stride, Index dilation, int taps, class Pixel = f32, class Weight = f32>
class DepthwiseTask {
 public:
  WOOTZ_INLINE DepthwiseTask(const Call& call, const Depthwise& shape)
      : shape_(shape),
        zeros_(static_cast<Pixel*>(call.scratch)),
        table_(reinterpret_cast<const Pixel**>(zeros_ + ceil_divide(shape.channels, granule) * granule)) {
#pragma GCC unroll 1
    for (Index at = 0; at < shape.channels; at += lanes) store(zeros_ + at, Vec<Pixel>{}, All{});
  }

  // These are as for contract(), with a row for each pixel of the result.
  template <class Prepare, class Epilogue>
  WOOTZ_INLINE void run(const Part& part, Prepare prepare, Epilogue epilogue) {
    const Index width = shape_.across.results;
    const Index grid[] = {shape_.images, shape_.down.results, ceil_divide(width, strip)};
    const Index start = part.task * shape_.strips_per_task;
    const Index strips = least(shape_.strips_per_task, grid[0] * grid[1] * grid[2] - start);
    Odometer<3, 3> place(grid, start + part.begin(strips));
#pragma GCC unroll 1
    for (Index left = part.end(strips) - part.begin(strips); left > 0; --left, place.advance()) {
      const Index x = place.at[2] * strip;
      const Index first = (place.at[0] * grid[1] + place.at[1]) * width + x;
      const Index shift = aim_at(place.at[0], place.at[1], x);
      // The next strip's last row follows this one's, and is all that earlier lines have not read.
      const Pixel* const ahead = table_[runs() * slots - 1] + shift + shape_.channels;
      along(0, shape_.channels, [&](Index channel, auto n) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 16
        for (Index at = 0; at < prefetched_pixels * lanes; at += granule)
          prefetch(ahead + channel * prefetched_pixels + at);
        Vec<f32> sums[strip] = {};
#pragma GCC unroll 1
        for (Index run = 0; run < runs(); ++run) {
          add_run(sums, table_ + run * slots, shift + channel,
                  static_cast<const Weight*>(shape_.weights) + run * taps * shape_.channels + channel, n);
        }
        // A copy, so that the epilogue's loop does not keep the sums out of registers.
        Vec<f32> finished[strip];
#pragma GCC unroll 8
        for (int i = 0; i < strip; ++i) finished[i] = sums[i];
#pragma GCC unroll 1
        for (Index i = 0; i < least(strip, width - x); ++i) {
          prepare(first + strip + i, channel);
          epilogue(first + i, channel, finished[i], n);
        }
      });
    }
  }

 private:
  // A run has a slot in the table for each pixel that it spans or, if that is more, for each that it reads.
  static constexpr bool is_dense = stride <= taps && dilation <= strip;
  static constexpr Index slot(Index i, Index tap) {
    return is_dense ? i * stride + tap * dilation : i * taps + tap;
  }
  static constexpr Index slots = slot(strip - 1, taps - 1) + 1;
  static constexpr Index prefetched_pixels = stride <= 2 ? strip * stride : 0;

  WOOTZ_INLINE Index runs_per_row() const { return shape_.across.window / taps; }
  WOOTZ_INLINE Index runs() const { return shape_.down.window * runs_per_row(); }

  WOOTZ_INLINE static bool meets_no_padding(const WindowAxis& axis, Index first, Index count) {
    return first + count <= axis.results && axis.has(axis.pixel(first, 0)) &&
           axis.has(axis.pixel(first + count - 1, axis.window - 1));
  }

  // Gives what to add to the table's addresses. One table serves all strips that meet no padding.
  WOOTZ_INLINE Index aim_at(Index image, Index y, Index x) {
    const WindowAxis& down = shape_.down;
    const WindowAxis& across = shape_.across;
    const bool was_inside = is_inside_;
    is_inside_ = meets_no_padding(down, y, 1) && meets_no_padding(across, x, strip);
    const u64 corner = image * shape_.image_stride + down.pixel(y, 0) * down.pixel_stride +
                       across.pixel(x, 0) * across.pixel_stride;
    if (was_inside && is_inside_) return static_cast<Index>(corner - corner_);
    corner_ = corner;

    const auto* const pixels = static_cast<const Pixel*>(shape_.image);
    const Pixel** address = table_;
#pragma GCC unroll 1
    for (Index run = 0; run < runs(); ++run) {
      const u64 row = down.pixel(y, run / runs_per_row());
      const u64 width = down.has(row) ? across.pixels : 0;
      const u64 start = image * shape_.image_stride + row * down.pixel_stride;
      const u64 first = across.pixel(x, run % runs_per_row() * taps);
#pragma GCC unroll 1
      for (u64 at = 0; at < slots; ++at) {
        const u64 column = first + (is_dense ? at : at / taps * stride + at % taps * dilation);
        *address++ =
            column < width ? pixels + static_cast<Index>(start + column * across.pixel_stride) : zeros_;
      }
    }
    return 0;
  }

  template <class Count>
  WOOTZ_INLINE void add_run(Vec<f32> (&sums)[strip], const Pixel* const* pixels, Index at,
                            const Weight* weights, Count n) const {
    Vec<f32> factors[taps];
#pragma GCC unroll 8
    for (int tap = 0; tap < taps; ++tap)
      factors[tap] = convert<f32>(load(weights + tap * shape_.channels, n));
    // The compiler loads a pixel once, and in this order it need not keep many.
#pragma GCC unroll 8
    for (int i = 0; i < strip; ++i) {
#pragma GCC unroll 8
      for (int tap = 0; tap < taps; ++tap)
        sums[i] = fma(convert<f32>(load(pixels[slot(i, tap)] + at, n)), factors[tap], sums[i]);
    }
  }

  const Depthwise& shape_;
  Pixel* zeros_;
  const Pixel** table_;
  bool is_inside_ = false;
  u64 corner_ = 0;
};

}  // namespace wootz::kernels
