#pragma once

#include "compiler/codegen/window_axis.hpp"
#include "compiler/cpu/kernels/contraction.hpp"
#include "compiler/cpu/kernels/magnitude.hpp"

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
  WindowAxis down;
  WindowAxis across;
};

// A block of a row is one step of depth that holds its scale, and then its codes.
template <int block>
inline constexpr Index block_bytes = (sizeof(CodeQuad) + block) * Dot<CodeQuad>::code_bytes;

// Fills the last vector. What lies past `count` meets weights of zero, so it need not be written.
template <int zero_point, class T>
WOOTZ_INLINE void write_block(u8* destination, const T* x, Index count) {
  using Codes = Dot<CodeQuad>;
  u8* const codes = destination + sizeof(CodeQuad) * Codes::code_bytes;
  f32 scale = 1;
  if constexpr (same_type<T, u8>) {
    constexpr Index register_bytes = sizeof(Raw<u32>);
    Index at = 0;
    for (; has_quad_dot && at + register_bytes <= count; at += register_bytes) {
      const Raw<u32> stored = load_words(x + at) ^ Codes::code_offset * 0x01010101U;
      __builtin_memcpy(codes + at, &stored, register_bytes);
    }
    along(at, count, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      Codes::store_codes(codes + i * Codes::code_bytes, lane_cast<u32>(load(x + i, n).raw));
    });
  } else {
    constexpr f32 limit = 255 - zero_point;
    const f32 reach = largest_magnitude(x, count);
    const f32 inverse = limit / reach;
    scale = reach * (1 / limit);
    along(0, count, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      const Raw<f32> shifted = load_widened(x + i, 1, n).raw * inverse + (Format<f32>::rounder + zero_point);
      Codes::store_codes(codes + i * Codes::code_bytes, bits_of<f32>(shifted));
    });
  }
  __builtin_memcpy(destination, &scale, sizeof(scale));
}

// Not inlined, so that layers of one depth share it.
template <int depth, int block, int zero_point, class T>
[[gnu::noinline]] void write_blocks(u8* destination, const T* x) {
#pragma GCC unroll 1
  for (int left = depth / block; left > 0; --left, x += block, destination += block_bytes<block>)
    write_block<zero_point>(destination, x, block);
  if constexpr (depth % block != 0) write_block<zero_point>(destination, x, depth % block);
}

// The left operand of contract(). A row is made when its band first needs it, and kept for the thread's next
// tasks, which multiply the same rows by other columns.
//
// Scratch holds the sums, a line that says which rows are there, those rows, and then one window.
template <class T, int depth, int block, int zero_point>
class QuantizedRows {
 public:
  WOOTZ_INLINE QuantizedRows(const Call& call, const QuantizedImage<T>& image)
      : image_(image),
        kept_(*reinterpret_cast<Kept*>(static_cast<f32*>(call.scratch) + image.rows_per_task * block_width)),
        rows_(reinterpret_cast<u8*>(&kept_ + 1)) {
    if (!call.follows) kept_ = {};
  }

  WOOTZ_INLINE const CodeQuad* operator()(Index group, Index row) const {
    if (group != kept_.group || row < kept_.begin || row > kept_.end ||
        row == kept_.top + image_.rows_per_task)
      kept_ = {group, row / image_.rows_per_task * image_.rows_per_task, row, row};
    u8* const codes = rows_ + (row - kept_.top) * image_.row_bytes;
    if (row == kept_.end) {
      write_row(codes, group, row);
      ++kept_.end;
    }
    return reinterpret_cast<const CodeQuad*>(codes);
  }

 private:
  struct alignas(64) Kept {
    Index group = -1;
    Index top = 0;  // The first row of their task.
    Index begin = 0;
    Index end = 0;
  };

  WOOTZ_INLINE void write_row(u8* codes, Index group, u64 row) const {
    const WindowAxis& down = image_.down;
    const WindowAxis& across = image_.across;
    const Index x = row % across.results;
    const Index y = row / across.results % down.results;
    const T* const pixels = image_.data + Index(row / across.results / down.results) * image_.image_stride +
                            group * image_.channels;
    if (depth == image_.channels && down.padding == 0 && across.padding == 0) {
      const T* const pixel =
          pixels + y * down.stride * down.pixel_stride + x * across.stride * across.pixel_stride;
      return write_blocks<depth, block, zero_point>(codes, pixel);
    }
    if constexpr (same_type<T, u8> && depth <= block && has_quad_dot && Dot<CodeQuad>::code_offset == 0) {
      write_block<zero_point>(codes, pixels, 0);
      copy_window(codes + sizeof(CodeQuad), pixels, y, x);
    } else {
      T* const window = reinterpret_cast<T*>(rows_ + image_.rows_per_task * image_.row_bytes);
      copy_window(window, pixels, y, x);
      write_blocks<depth, block, zero_point>(codes, window);
    }
  }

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
          __builtin_memset(window + j * channels, same_type<T, u8> ? zero_point : 0, channels * sizeof(T));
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
};

// The depth of those rows.
template <int depth, int block>
inline constexpr Depth depth_of_codes = {.run = 1 + block / Index{sizeof(CodeQuad)},
                                         .step = Dot<CodeQuad>::code_bytes,
                                         .taps = ceil_divide(depth, block),
                                         .tap_stride = block_bytes<block> / Index{sizeof(CodeQuad)}};

}  // namespace wootz::kernels
