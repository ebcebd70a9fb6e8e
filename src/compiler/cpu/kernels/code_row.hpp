#pragma once

#include "compiler/cpu/kernels/magnitude.hpp"
#include "compiler/cpu/kernels/tile.hpp"

// Activations in the form that the register tile multiplies by int8 weights.
namespace wootz::kernels {

// A row is cut into blocks. Each has one step of depth that holds its scale, and then its codes. What lies
// past the end of the row meets weights of zero, so it need not be written.
template <int length, int block, int zero_point>
class CodeRow {
  using Codes = Dot<CodeQuad>;
  static constexpr Index step_bytes = sizeof(CodeQuad) * Codes::code_bytes;
  static constexpr Index block_bytes = step_bytes + Index{block} * Codes::code_bytes;
  static constexpr Index blocks = ceil_divide(length, block);

 public:
  static constexpr Depth depth = {.run = block_bytes / step_bytes,
                                  .step = Codes::code_bytes,
                                  .taps = blocks,
                                  .tap_stride = block_bytes / Index{sizeof(CodeQuad)}};
  // Whether uint8 codes are stored as they are, in one run.
  static constexpr bool is_plain = blocks == 1 && has_quad_dot && Codes::code_offset == 0;

  // Takes a band's rows, and fills the last vector of each. Layers of one depth share it.
  template <class T>
  [[gnu::noinline]] static void write(u8* destination, Index row_bytes, const T* const* rows, Index count) {
    // Each measure is one long chain, so a batch is measured before any of it is rounded.
    constexpr Index batch = least(blocks, 8);
#pragma GCC unroll 1
    for (Index first = 0; first < blocks; first += batch) {
      f32 reaches[tile_rows][batch];
      const auto each_block = [&](auto body) WOOTZ_INLINE_LAMBDA {
#pragma GCC unroll 1
        for (Index row = 0; row < count; ++row) {
          const Index end = least(first + batch, length / block);
#pragma GCC unroll 1
          for (Index i = first; i < end; ++i) body(row, i, block);
          if (length % block != 0 && first + batch >= blocks) body(row, blocks - 1, length % block);
        }
      };
      if constexpr (!same_type<T, u8>) {
        each_block([&](Index row, Index i, Index n) WOOTZ_INLINE_LAMBDA {
          reaches[row][i - first] = largest_magnitude(rows[row] + i * block, n, least_reach);
        });
      }
      each_block([&](Index row, Index i, Index n) WOOTZ_INLINE_LAMBDA {
        u8* const start = destination + row * row_bytes + i * block_bytes;
        if constexpr (same_type<T, u8>) {
          copy_codes(start_block(start, 1), rows[row] + i * block, n);
        } else {
          const f32 reach = reaches[row][i - first];
          round(start_block(start, reach * (1 / limit / sum_unit)), rows[row] + i * block, n, limit / reach);
        }
      });
    }
  }

  // Gives where its codes go.
  static WOOTZ_INLINE u8* start_block(u8* start, f32 scale) {
    __builtin_memcpy(start, &scale, sizeof(scale));
    return start + step_bytes;
  }

 private:
  static constexpr f32 limit = 255 - zero_point;
  static constexpr f32 sum_unit = 0x1p24F;  // See ir::float_sum_unit.
  // A block of zeros must not get a subnormal scale, which is slow to multiply by.
  static constexpr f32 least_reach = 0x1p-93F;

  template <class T>
  static WOOTZ_INLINE void round(u8* codes, const T* x, Index count, f32 inverse) {
    along_unrolled(count, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      const Raw<f32> shifted = load_widened(x + i, 1, n).raw * inverse + (Format<f32>::rounder + zero_point);
      Codes::store_codes(codes + i * Codes::code_bytes, bits_of<f32>(shifted));
    });
  }

  static WOOTZ_INLINE void copy_codes(u8* codes, const u8* x, Index count) {
    constexpr Index register_bytes = sizeof(Raw<u32>);
    Index at = 0;
#pragma GCC unroll 4
    for (; has_quad_dot && at + register_bytes <= count; at += register_bytes) {
      const Raw<u32> stored = load_words(x + at) ^ Codes::code_offset * 0x01010101U;
      __builtin_memcpy(codes + at, &stored, register_bytes);
    }
    along(at, count, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      Codes::store_codes(codes + i * Codes::code_bytes, lane_cast<u32>(load(x + i, n).raw));
    });
  }
};

}  // namespace wootz::kernels
