#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/depthwise_strip.hpp"

// Convolution with one filter for each channel, or in groups too narrow to fill a panel.
namespace wootz::kernels {

struct Depthwise {
  const void* image = nullptr;
  const void* weights = nullptr;  // [window rows, window columns, channels of a group, filters]
  Index images = 0;
  Index filters = 0;
  Index strips_per_task = 1;
  Index image_stride = 0;
  WindowAxis down;
  WindowAxis across;
};

// A strip reads its pixels through a table of addresses, in which padding is a pixel of zeros. So the loop
// over filters has no tests, and no padded image is stored. Scratch holds the zeros and then the table.
template <StripForm form, class Pixel = f32, class Weight = f32>
class DepthwiseTask {
 public:
  WOOTZ_INLINE DepthwiseTask(const Call& call, const Depthwise& shape)
      : shape_(shape),
        zeros_(static_cast<Pixel*>(call.scratch)),
        table_(reinterpret_cast<const Pixel**>(zeros_ + ceil_divide(shape.filters, granule) * granule)) {
#pragma GCC unroll 1
    for (Index at = 0; at < shape.filters; at += lanes) store(zeros_ + at, Vec<Pixel>{}, All{});
  }

  // A unit of the step's division is a granule of one strip's filters. `prepare` and `epilogue` are as for
  // contract(), with a row for each pixel of the result.
  template <class Prepare, class Epilogue>
  WOOTZ_INLINE void run(Index parts, Index number, Prepare prepare, Epilogue epilogue) {
    const Index width = shape_.across.results;
    const Index grid[] = {shape_.images, shape_.down.results, ceil_divide(width, strip), shape_.filters};
    const Index granules = ceil_divide(shape_.filters, granule);
    const auto start_of = [&](Index call) WOOTZ_INLINE_LAMBDA {
      return parts == 1 ? call * shape_.strips_per_task * granules
                        : grid[0] * grid[1] * grid[2] * granules * call / parts;
    };
    const auto convolve_strip = [&](const Index* place, Index filter, Index end) WOOTZ_INLINE_LAMBDA {
      const Index x = place[2] * strip;
      const Index first = (place[0] * grid[1] + place[1]) * width + x;
      const Index shift = aim_at(place[0], place[1], x);
      // The next strip's last row follows this one's, and is all that earlier lines have not read.
      const Pixel* const ahead = table_[form.runs * slots - 1] + shift + channels();
      const auto* const weights = static_cast<const Weight*>(shape_.weights);
      const auto convolve = [&](auto n) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 16
        for (Index at = 0; at < prefetched_pixels * form.channel_of(lanes); at += 64 / sizeof(Pixel))
          prefetch(ahead + form.channel_of(filter) * prefetched_pixels + at);
        Index offset = shift + form.channel_of(filter);
        asm("" : "+r"(offset));  // Or the compiler adds both terms to each address.
        Vec<f32> sums[strip];
        Strip<form, Pixel, Weight, decltype(n)>{table_, offset, weights, shape_.filters, filter, n}.convolve(
            sums);
        repeat<form.unrolls>(strip, [&](Index i) WOOTZ_INLINE_LAMBDA {
          if (width % strip != 0 && x + i >= width) return;
          prepare(first + strip + i, filter);
          epilogue(first + i, filter, sums[i], n);
        });
      };
#pragma GCC unroll 1
      for (; filter + lanes <= end; filter += lanes) convolve(All{});
      if (const int rest = static_cast<int>(shape_.filters % lanes); rest != 0 && filter < end)
        convolve(Some{rest});
    };
    for_lines_from(grid, start_of(number), start_of(number + 1) - start_of(number), convolve_strip);
  }

 private:
  static constexpr int strip = form.pixels;
  static constexpr Index slots = form.slots();
  static constexpr Index prefetched_pixels = form.stride <= 2 ? strip * form.stride : 0;

  WOOTZ_INLINE Index channels() const { return form.channel_of(shape_.filters); }
  WOOTZ_INLINE Index runs_per_row() const { return shape_.across.window / form.taps; }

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
    for (Index run = 0; run < form.runs; ++run) {
      const u64 row = down.pixel(y, run / runs_per_row());
      const u64 width = down.has(row) ? across.pixels : 0;
      const u64 start = image * shape_.image_stride + row * down.pixel_stride;
      const u64 first = across.pixel(x, run % runs_per_row() * form.taps);
#pragma GCC unroll 1
      for (u64 at = 0; at < slots; ++at) {
        const u64 column =
            first + (form.is_dense() ? at : at / form.taps * form.stride + at % form.taps * form.dilation);
        *address++ =
            column < width ? pixels + static_cast<Index>(start + column * across.pixel_stride) : zeros_;
      }
    }
    return 0;
  }

  const Depthwise& shape_;
  Pixel* zeros_;
  const Pixel** table_;
  bool is_inside_ = false;
  u64 corner_ = 0;
};

}  // namespace wootz::kernels
