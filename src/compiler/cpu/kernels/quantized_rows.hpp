#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/code_row.hpp"
#include "compiler/cpu/kernels/contraction.hpp"

// The prologue of a QuantizedProduct, which makes each window of the image a row of 8-bit codes for
// contract().
namespace wootz::kernels {

// Of a pixel of the result.
struct Place {
  Index image;
  Index y;
  Index x;
};

template <class T>
struct QuantizedImage {
  WOOTZ_INLINE Place place_of(u64 row) const {
    const u64 line = row / across.results;
    return {Index(line / down.results), Index(line % down.results), Index(row % across.results)};
  }
  WOOTZ_INLINE const T* pixels_of(Index image, Index group) const {
    return data + image * image_stride + group * channels;
  }

  const T* data = nullptr;
  Index images = 0;
  Index image_stride = 0;
  Index channels = 0;  // Of a group.
  Index rows_per_task = 1;
  WindowAxis down;
  WindowAxis across;
};

// Which rows of a task are in scratch memory. It lies there too, after the sums.
struct alignas(64) KeptRows {
  WOOTZ_INLINE static KeptRows& in_scratch(const Call& call, Index rows_per_task) {
    auto& kept = *reinterpret_cast<KeptRows*>(static_cast<f32*>(call.scratch) + rows_per_task * block_width);
    if (!call.follows) kept = {};
    return kept;
  }

  // If not, it forgets them.
  WOOTZ_INLINE bool continues_into(const Region& region) {
    const Index first = region.first_row;
    if (region.batch == group && region.task_top <= begin && begin <= first && first <= end) return true;
    *this = {region.batch, first, first};
    return false;
  }

  // Whether some of the rows before that one are still to be made.
  WOOTZ_INLINE bool extend_to(Index row) {
    if (row <= end) return false;
    end = row;
    return true;
  }

  Index group = -1;
  Index begin = 0;
  Index end = 0;
};

// The left operand of contract(). A band's rows are made just before it needs them, and kept for the thread's
// next tasks, which multiply the same rows by other columns.
//
// Scratch holds the sums, the KeptRows, those rows, and then a band's windows. The zero point is that with
// which floats are rounded.
template <class T, int depth, int block, int zero_point>
class QuantizedRows {
 public:
  using Row = CodeRow<depth, block, zero_point>;

  // `row_bytes` is a multiple of 64, with room for a vector after the last code. Each byte of the image's
  // padding is `padding`: for codes, their zero point.
  WOOTZ_INLINE QuantizedRows(const Call& call, const QuantizedImage<T>& image, Index row_bytes, u8 padding)
      : image_(image),
        row_bytes_(row_bytes),
        padding_(padding),
        kept_(KeptRows::in_scratch(call, image.rows_per_task)),
        rows_(reinterpret_cast<u8*>(&kept_ + 1)) {}

  WOOTZ_INLINE void start(const Region& region) {
    top_ = region.task_top;
    kept_.continues_into(region);
  }

  // Where the image is too large for the cache, each band that is made prefetches the pixels of the next, in
  // place of weights. Those have then met other rows before.
  WOOTZ_INLINE void aim_prefetches(Block& planned, const Region& region) const {
    constexpr Index cached_bytes = 1 << 20;
    constexpr Index pixel_bytes = depth * Index{sizeof(T)};
    const Index rows = image_.images * image_.down.results * image_.across.results;
    if (!reads_one_pixel() || rows * pixel_bytes <= cached_bytes ||
        region.first_row + region.rows <= kept_.end || pixel_of(1) != pixel_of(0) + depth)
      return;
    planned.next = {pixel_of(region.first_row + tile_rows), 1};
    planned.next_depth = region.rows * pixel_bytes / (panel_width * Index{sizeof(CodeQuad)});
  }

  WOOTZ_INLINE void make(Index first, Index count) const {
    if (!kept_.extend_to(first + count)) return;
    T* const windows = reinterpret_cast<T*>(rows_ + image_.rows_per_task * row_bytes_);
    constexpr bool is_plain = same_type<T, u8> && Row::is_plain;
    const T* sources[tile_rows];
#pragma GCC unroll 1
    for (Index i = 0; i < count; ++i) {
      if (reads_one_pixel()) {
        sources[i] = pixel_of(first + i);
      } else if constexpr (is_plain) {
        copy_window(Row::start_block(address_of(first + i), 1), image_.place_of(first + i));
      } else {
        copy_window(windows + i * depth, image_.place_of(first + i));
        sources[i] = windows + i * depth;
      }
    }
    if (reads_one_pixel() || !is_plain) Row::write(address_of(first), row_bytes_, sources, count);
  }

  WOOTZ_INLINE const CodeQuad* operator()(Index /*group*/, Index row) const {
    return reinterpret_cast<const CodeQuad*>(address_of(row));
  }

 private:
  WOOTZ_INLINE u8* address_of(Index row) const { return rows_ + (row - top_) * row_bytes_; }

  WOOTZ_INLINE bool reads_one_pixel() const {
    return depth == image_.channels && image_.down.padding == 0 && image_.across.padding == 0;
  }

  WOOTZ_INLINE const T* pixel_of(Index row) const {
    const auto [image, y, x] = image_.place_of(row);
    return image_.pixels_of(image, kept_.group) + y * image_.down.stride * image_.down.pixel_stride +
           x * image_.across.stride * image_.across.pixel_stride;
  }

  WOOTZ_INLINE void copy_window(T* window, const Place& place) const {
    const T* const pixels = image_.pixels_of(place.image, kept_.group);
    const Index y = place.y;
    const Index x = place.x;
    const WindowAxis& down = image_.down;
    const WindowAxis& across = image_.across;
    const Index channels = image_.channels;
    const bool lines_are_dense = across.dilation == 1 && across.pixel_stride == channels &&
                                 across.has(across.pixel(x, 0)) &&
                                 across.has(across.pixel(x, across.window - 1));
    if (lines_are_dense && down.has(down.pixel(y, 0)) && down.has(down.pixel(y, down.window - 1))) {
      const T* const corner =
          pixels + Index(down.pixel(y, 0)) * down.pixel_stride + Index(across.pixel(x, 0)) * channels;
#pragma GCC unroll 1
      for (Index i = 0; i < down.window; ++i, window += across.window * channels)
        copy_elements(window, corner + i * down.dilation * down.pixel_stride, across.window * channels);
      return;
    }
#pragma GCC unroll 1
    for (Index i = 0; i < down.window; ++i, window += across.window * channels) {
      const auto line = down.pixel(y, i);
      const auto pixel = [&](Index j) WOOTZ_INLINE_LAMBDA {
        return pixels + Index(line) * down.pixel_stride + Index(across.pixel(x, j)) * across.pixel_stride;
      };
#pragma GCC unroll 1
      for (Index j = 0; j < across.window; ++j) {
        if (down.has(line) && across.has(across.pixel(x, j))) {
          copy_elements(window + j * channels, pixel(j), channels);
        } else {
          __builtin_memset(window + j * channels, padding_, channels * sizeof(T));
        }
      }
    }
  }

  // The count is known when this is compiled, so the last copy is a few moves.
  static WOOTZ_INLINE void copy_elements(T* destination, const T* source, Index count) {
    constexpr Index at_once = sizeof(Raw<u32>) / sizeof(T);
    const Index whole = count / at_once * at_once;
#pragma GCC unroll 4
    for (Index at = 0; at < whole; at += at_once)
      __builtin_memcpy(destination + at, source + at, sizeof(Raw<u32>));
    __builtin_memcpy(destination + whole, source + whole, (count - whole) * sizeof(T));
  }

  const QuantizedImage<T>& image_;
  Index row_bytes_;
  u8 padding_;
  KeptRows& kept_;
  u8* rows_;
  Index top_ = 0;  // The first row of the task.
};

}  // namespace wootz::kernels
