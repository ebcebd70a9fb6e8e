#pragma once

#include "compiler/cpu/kernels/quantized_rows.hpp"

// The prologue of a QuantizedProduct whose windows overlap, and whose blocks each lie within one pixel. A
// block then has the same codes in every window. So each pixel is rounded once, into a padded copy of the
// image, and contract() reads the windows in place.
namespace wootz::kernels {

// The left operand of contract(), as QuantizedRows is. The window has no dilation, and no stride beyond it.
//
// The copy has a slot for each pixel from the first of the task's windows to the last. Scratch holds the
// sums, the KeptRows, the slot at which each row's window starts, a byte for each slot that says whether it
// is filled, and then the slots.
template <class T, int channels, int block, int zero_point>
class QuantizedPixels {
 public:
  using Pixel = CodeRow<channels, block, zero_point>;

  // `line_slots` is the width of the padded image.
  static constexpr Contraction contraction(Index window_height, Index window_width, Index line_slots) {
    Depth line = Pixel::depth;
    line.taps *= window_width;
    return {line, window_height, line_slots * pixel_bytes / Index{sizeof(CodeQuad)}, zero_point};
  }

  WOOTZ_INLINE QuantizedPixels(const Call& call, const QuantizedImage<T>& image, Index slots)
      : image_(image),
        slots_(ceil_divide(slots, granule) * granule),
        kept_(KeptRows::in_scratch(call, image.rows_per_task)),
        starts_(reinterpret_cast<Index*>(&kept_ + 1)),
        is_filled_(reinterpret_cast<u8*>(starts_ + image.rows_per_task)),
        pixels_(is_filled_ + slots_) {}

  WOOTZ_INLINE void start(const Region& region) {
    top_ = region.task_top;
    if (kept_.continues_into(region)) return;
#pragma GCC unroll 1
    for (Index slot = 0; slot < slots_; slot += granule) __builtin_memset(is_filled_ + slot, 0, granule);
    Place place = image_.place_of(top_);
    const Index origin = slot_of(place);
#pragma GCC unroll 1
    for (Index row = 0; row < image_.rows_per_task; ++row, place = after(place, 1))
      starts_[row] = slot_of(place) - origin;
  }

  WOOTZ_INLINE void make(Index first, Index count) const {
    if (!kept_.extend_to(first + count)) return;
    Place place = image_.place_of(first);
#pragma GCC unroll 1
    for (Index row = first; row < first + count;) {
      const Index windows = least(first + count - row, image_.across.results - place.x);
#pragma GCC unroll 1
      for (Index tap = 0; tap < image_.down.window; ++tap)
        fill_line(starts_[row - top_] + tap * padded(image_.across), place, tap, windows);
      row += windows;
      place = after(place, windows);
    }
  }

  WOOTZ_INLINE const CodeQuad* operator()(Index /*group*/, Index row) const {
    return reinterpret_cast<const CodeQuad*>(pixels_ + starts_[row - top_] * pixel_bytes);
  }

 private:
  static constexpr Index pixel_bytes = Pixel::depth.taps * Pixel::depth.tap_stride * Index{sizeof(CodeQuad)};

  // At most to the start of the next line.
  WOOTZ_INLINE Place after(const Place& place, Index rows) const {
    if (place.x + rows < image_.across.results) return {place.image, place.y, place.x + rows};
    if (place.y + 1 < image_.down.results) return {place.image, place.y + 1, 0};
    return {place.image + 1, 0, 0};
  }

  // The pixels that so many windows span, or that all do.
  WOOTZ_INLINE static Index span(const WindowAxis& axis, Index windows) {
    return (windows - 1) * axis.stride + axis.window;
  }
  WOOTZ_INLINE static Index padded(const WindowAxis& axis) { return span(axis, axis.results); }

  WOOTZ_INLINE Index slot_of(const Place& place) const {
    return (place.image * padded(image_.down) + place.y * image_.down.stride) * padded(image_.across) +
           place.x * image_.across.stride;
  }

  // Fills those that are empty of the slots that one line of some neighbouring windows reads.
  WOOTZ_INLINE void fill_line(Index slot, const Place& place, Index tap, Index windows) const {
    static constexpr T zeros[channels] = {};
    const WindowAxis& across = image_.across;
    const auto line = image_.down.pixel(place.y, tap);
    const T* const pixels = image_.pixels_of(place.image, kept_.group);
    const Index length = span(across, windows);
#pragma GCC unroll 1
    for (Index at = 0; at < length;) {
      const T* sources[tile_rows];
      Index count = 0;
#pragma GCC unroll 1
      for (; count < tile_rows && at < length && is_filled_[slot + at] == 0; ++count, ++at) {
        const auto column = across.pixel(place.x, at);
        const bool is_inside = image_.down.has(line) && across.has(column);
        sources[count] =
            is_inside
                ? pixels + (Index(line) * image_.down.pixel_stride + Index(column) * across.pixel_stride)
                : zeros;
        is_filled_[slot + at] = 1;
      }
      if (count == 0) {
        ++at;
      } else {
        Pixel::write(pixels_ + (slot + at - count) * pixel_bytes, pixel_bytes, sources, count);
      }
    }
  }

  const QuantizedImage<T>& image_;
  Index slots_;
  KeptRows& kept_;
  Index* starts_;
  u8* is_filled_;
  u8* pixels_;
  Index top_ = 0;  // The first row of the task.
};

}  // namespace wootz::kernels
