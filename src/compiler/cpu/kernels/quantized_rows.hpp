#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/code_row.hpp"
#include "compiler/cpu/kernels/contraction.hpp"

// The prologue of a QuantizedProduct, which makes each window of the image a row of 8-bit codes for
// contract().
namespace wootz::kernels {

template <class T>
struct QuantizedImage {
  const T* data = nullptr;
  Index image_stride = 0;
  Index channels = 0;  // Of a group.
  Index rows_per_task = 1;
  Index row_bytes = 0;  // In scratch memory: a multiple of 64, with room for a vector after the last code.
  u8 padding = 0;       // Each byte of it: the zero point of codes.
  WindowAxis down;
  WindowAxis across;
};

// The left operand of contract(). A band's rows are made just before it needs them, and kept for the thread's
// next tasks, which multiply the same rows by other columns.
//
// Scratch holds the sums, a line that says which rows are there, those rows, and then a band's windows.
// The zero point is that with which floats are rounded.
template <class T, int depth, int block, int zero_point>
class QuantizedRows {
 public:
  using Row = CodeRow<depth, block, zero_point>;

  WOOTZ_INLINE QuantizedRows(const Call& call, const QuantizedImage<T>& image)
      : image_(image),
        kept_(*reinterpret_cast<Kept*>(static_cast<f32*>(call.scratch) + image.rows_per_task * block_width)),
        rows_(reinterpret_cast<u8*>(&kept_ + 1)) {
    if (!call.follows) kept_ = {};
  }

  WOOTZ_INLINE void start(const Region& region) {
    top_ = region.task_top;
    const Index first = region.first_row;
    if (region.batch != kept_.group || first < kept_.begin || first > kept_.end || kept_.begin < top_)
      kept_ = {region.batch, first, first};
  }

  WOOTZ_INLINE void make(Index first, Index count) const {
    if (first + count <= kept_.end) return;
    kept_.end = first + count;
    T* const windows = reinterpret_cast<T*>(rows_ + image_.rows_per_task * image_.row_bytes);
    const bool reads_one_pixel =
        depth == image_.channels && image_.down.padding == 0 && image_.across.padding == 0;
    constexpr bool is_plain = same_type<T, u8> && Row::is_plain;
    const T* sources[tile_rows];
#pragma GCC unroll 1
    for (Index i = 0; i < count; ++i) {
      const WindowAxis& down = image_.down;
      const WindowAxis& across = image_.across;
      const u64 row = first + i;
      const Index x = row % across.results;
      const Index y = row / across.results % down.results;
      const T* const pixels = image_.data + Index(row / across.results / down.results) * image_.image_stride +
                              kept_.group * image_.channels;
      if (reads_one_pixel) {
        sources[i] = pixels + y * down.stride * down.pixel_stride + x * across.stride * across.pixel_stride;
      } else if constexpr (is_plain) {
        copy_window(Row::start_block(address_of(first + i), 1), pixels, y, x);
      } else {
        copy_window(windows + i * depth, pixels, y, x);
        sources[i] = windows + i * depth;
      }
    }
    if (reads_one_pixel || !is_plain) Row::write(address_of(first), image_.row_bytes, sources, count);
  }

  WOOTZ_INLINE const CodeQuad* operator()(Index /*group*/, Index row) const {
    return reinterpret_cast<const CodeQuad*>(address_of(row));
  }

 private:
  struct alignas(64) Kept {
    Index group = -1;
    Index begin = 0;
    Index end = 0;
  };

  WOOTZ_INLINE u8* address_of(Index row) const { return rows_ + (row - top_) * image_.row_bytes; }

  WOOTZ_INLINE void copy_window(T* window, const T* pixels, Index y, Index x) const {
    const WindowAxis& down = image_.down;
    const WindowAxis& across = image_.across;
    const Index channels = image_.channels;
    const bool lines_are_dense = across.dilation == 1 && across.pixel_stride == channels &&
                                 across.has(across.pixel(x, 0)) &&
                                 across.has(across.pixel(x, across.window - 1));
#pragma GCC unroll 1
    for (Index i = 0; i < down.window; ++i, window += across.window * channels) {
      const auto line = down.pixel(y, i);
      const auto pixel = [&](Index j) WOOTZ_INLINE_LAMBDA {
        return pixels + Index(line) * down.pixel_stride + Index(across.pixel(x, j)) * across.pixel_stride;
      };
      if (lines_are_dense && down.has(line)) {
        copy_elements(window, pixel(0), across.window * channels);
        continue;
      }
#pragma GCC unroll 1
      for (Index j = 0; j < across.window; ++j) {
        if (down.has(line) && across.has(across.pixel(x, j))) {
          copy_elements(window + j * channels, pixel(j), channels);
        } else {
          __builtin_memset(window + j * channels, image_.padding, channels * sizeof(T));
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
  Kept& kept_;
  u8* rows_;
  Index top_ = 0;  // The first row of the task.
};

}  // namespace wootz::kernels
