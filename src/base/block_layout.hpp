#pragma once

#include "base/block_format.hpp"

// Where the parts of a block lie in a packed matrix. Generated code includes this file.
//
// A matrix is panels of 16 columns of the product, and a panel is its blocks in the order of depth. Floats
// are 16 side by side. Any other block is, in order:
//
//   the 16 scales, and the 16 minimums if there are any, each of two bytes;
//   if it is nested, the 16 scales of each group, and then their minimums, each of one byte;
//   for each 32 weights, lines of low bits and then lines of high bits.
//
// A line is 64 bytes: four consecutive steps of depth for each column, which is what a dot-product
// instruction takes. Quad q of the eight lies in line q % lines, shifted left by bits * (q / lines).
//
// Where floats are stored as codes, the scales and minimums have four bytes each. A line then has a word of
// 32 bits for each column, with consecutive codes from its low end up.

namespace wootz {

struct BlockLayout {
  static constexpr int columns = 16;
  static constexpr int line_bytes = 64;
  static constexpr int run = 32;

  constexpr explicit BlockLayout(BlockFormat format)
      : groups(format.is_nested ? 256 / format.group : 0),
        low_bits(format.bits == 8   ? 8
                 : format.bits >= 4 ? 4
                                    : 2),
        high_bits(format.bits - low_bits),
        shares_byte(format.has_minimum && format.bits == 2),
        minimums((format.is_float() ? 4 : 2) * columns),
        group_scales(minimums * (format.has_minimum ? 2 : 1)),
        group_minimums(group_scales + (format.has_minimum && !shares_byte ? groups * columns : 0)),
        codes(group_minimums + groups * columns),
        run_bytes(format.bits * line_bytes),
        bytes((format.has_codes() ? codes : 0) + format.block_weights() * columns * format.bits / 8) {}

  int groups;
  // These are also the numbers of lines.
  int low_bits;
  int high_bits;
  // A group's scale is the low half of a byte and its minimum the high, or 2-bit weights would grow by a
  // fifth.
  bool shares_byte;

  // Offsets in bytes.
  int scales = 0;
  int minimums;
  int group_scales;
  int group_minimums;
  int codes;

  int run_bytes;
  int bytes;
};

}  // namespace wootz
