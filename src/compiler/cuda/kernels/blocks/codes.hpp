#pragma once

#include "compiler/cuda/kernels/blocks/geometry.hpp"
#include "compiler/cuda/kernels/vector.hpp"

// Finds and unpacks the parts of a packed matrix. See base/block_layout.hpp.
namespace wootz::kernels::blocks {

using Code = BlockFormat::Code;

inline constexpr int panel_columns = BlockLayout::columns;
inline constexpr u32 every_byte = 0x01010101;

template <BlockFormat format>
struct Panel {
  static constexpr bool is_float = format.is_float();
  static constexpr int block_weights = format.block_weights();
  static constexpr int block_bytes = BlockLayout(format).bytes;
  static constexpr int run_steps = blocks::run_steps(format);
  static constexpr int stretch_steps = blocks::stretch_steps(format);
  static constexpr int stretch_bytes = blocks::stretch_bytes(format);

  static WOOTZ_INLINE Index bytes(Index depth) { return depth / block_weights * block_bytes; }
  // Of the stretch that starts at this step.
  static WOOTZ_INLINE int steps_from(Index first, Index depth) {
    return format.is_nested ? stretch_steps : static_cast<int>(least<Index>(depth - first, stretch_steps));
  }

  // The type of a float weight.
  static WOOTZ_INLINE auto element() {
    if constexpr (format.code == Code::f16) {
      return f16{};
    } else if constexpr (format.code == Code::bf16) {
      return bf16{};
    } else {
      return f32{};
    }
  }
};

// Steps 4 * t to 4 * t + 3 of each half of a run, as one byte each.
using Quads = Vec<u32, 2>;

template <Code code>
constexpr u32 table_word(int word) {
  u32 bits = 0;
  for (int i = 0; i < 4; ++i)
    bits |= u32{static_cast<u8>(code == Code::iq4 ? iq4_values[4 * word + i] : fp4_values[4 * word + i])}
            << 8 * i;
  return bits;
}

// The table is in four registers, and a permutation looks up four nibbles in two of them.
template <Code code>
WOOTZ_INLINE Quads look_up(u32 nibbles) {
  constexpr u32 table[] = {table_word<code>(0), table_word<code>(1), table_word<code>(2),
                           table_word<code>(3)};
  const u32 within_half = nibbles & 0x77777777;
  const u32 which_half = (nibbles >> 1 & 0x44444444) | 0x32103210;
  const auto values = [&](int shift) {
    return __byte_perm(__byte_perm(table[0], table[1], within_half >> shift),
                       __byte_perm(table[2], table[3], within_half >> shift), which_half >> shift);
  };
  return {__byte_perm(values(0), values(16), 0x6420), __byte_perm(values(0), values(16), 0x7531)};
}

// One run of codes in a panel. Each address is that of the panel's first column.
template <BlockFormat format>
class Run {
 public:
  // How much greater than its value each byte of biased() is.
  static constexpr int bias = format.bits == 8 ? 0 : format.zero;
  static constexpr int groups = BlockLayout::run / format.group;

  // `index` counts from the start of a stretch.
  WOOTZ_INLINE Run(const u8* stretch, int index)
      : block_(stretch + (format.is_nested ? 0 : index * layout.bytes)),
        index_(format.is_nested ? index : 0) {}

  WOOTZ_INLINE const u8* scales() const { return block_ + layout.scales; }
  WOOTZ_INLINE const u8* minimums() const { return block_ + layout.minimums; }
  WOOTZ_INLINE const u8* group_scales(int group) const { return of_group(layout.group_scales, group); }
  WOOTZ_INLINE const u8* group_minimums(int group) const { return of_group(layout.group_minimums, group); }
  WOOTZ_INLINE const u8* line(int line) const {
    return block_ + (layout.codes + index_ * layout.run_bytes + line * BlockLayout::line_bytes);
  }

  // The values of what lies at those addresses.
  static WOOTZ_INLINE f32 scale(u16 bits) {
    return format.code == Code::fp4 ? widen(static_cast<bf16>(bits)) : widen(static_cast<f16>(bits));
  }
  static WOOTZ_INLINE i32 group_scale(u8 byte) {
    return layout.shares_byte ? byte & 15 : static_cast<i8>(byte);
  }
  static WOOTZ_INLINE i32 group_minimum(u8 byte) { return layout.shares_byte ? byte >> 4 : byte; }

  // Signed bytes. word(line) gives one column's word of a line.
  template <class Word>
  static WOOTZ_INLINE Quads biased(u32 t, Word word) {
    if constexpr (format.code != Code::integer) {
      return look_up<format.code>(word(t));
    } else if constexpr (format.bits == 8) {
      return {word(t) ^ signs, word(t + 4) ^ signs};
    } else {
      const Quads low = plane<layout.low_bits>(0, t, word);
      if constexpr (layout.high_bits == 0) {
        return low;
      } else {
        const Quads high = plane<layout.high_bits>(layout.low_bits, t, word);
        return {low[0] | high[0] << layout.low_bits, low[1] | high[1] << layout.low_bits};
      }
    }
  }

  // With 128 added, no byte borrows from its neighbour.
  static WOOTZ_INLINE u32 unbiased(u32 quad) {
    return bias == 0 ? quad : (quad + (128 - bias) * every_byte) ^ signs;
  }

 private:
  static constexpr BlockLayout layout{format};
  static constexpr u32 signs = 0x80 * every_byte;

  template <u32 bits, class Word>
  static WOOTZ_INLINE Quads plane(int first_line, u32 t, Word word) {
    constexpr u32 mask = ((1U << bits) - 1) * every_byte;
    const u32 shifted = word(first_line + t % bits) >> (t - t % bits);
    return {shifted & mask, shifted >> 4 & mask};
  }

  WOOTZ_INLINE const u8* of_group(int offset, int group) const {
    return block_ + (offset + (index_ * groups + group) * panel_columns);
  }

  const u8* block_;
  int index_;
};

// The values of some neighbouring columns, the first of which is a multiple of their number.
template <class T, int columns>
WOOTZ_INLINE Vec<T, columns> read(const u8* first_column, int column) {
  return load(aligned(reinterpret_cast<const T*>(first_column) + column), All<columns>{});
}

}  // namespace wootz::kernels::blocks
