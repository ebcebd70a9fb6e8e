#pragma once

// Generated code includes this file, so it includes nothing.

namespace wootz {

// How the weights of a matrix are stored: as floats, or as small codes with a scale for each block.
// A weight is
//
//   scale * group scale * value(code) - minimum * group minimum
//
// A block that is not nested is one group, whose scale and minimum are 1.
//
// A float format of 4 or 8 bits has integer codes too. Its scales and minimums are float32, and its weights
// are rounded to that kind of float. A product treats them as any other floats, and rounds no activations.
struct BlockFormat {
  enum class Code : unsigned char {
    integer,  // Its value is code - zero.
    iq4,      // Its value is in iq4_values.
    fp4,      // Its value is in fp4_values, and the block's scale is a bfloat16.
    f16,      // With all their bits, these three are the weights themselves, in blocks of one.
    bf16,
    f32,
  };

  Code code = Code::f32;
  unsigned char bits = 32;  // Of a code.
  unsigned char zero = 0;
  unsigned char group = 32;  // Weights: 16 or 32, or for floats any multiple of 8.
  bool is_nested = false;    // Blocks have 256 weights.
  bool has_minimum = false;

  constexpr bool is_float() const { return code >= Code::f16; }
  constexpr bool has_codes() const { return bits <= 8; }
  constexpr int block_weights() const { return !has_codes() ? 1 : is_nested ? 256 : group; }
  constexpr bool operator==(const BlockFormat&) const = default;
};

inline constexpr signed char iq4_values[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of a float with two bits of exponent and one of fraction.
inline constexpr signed char fp4_values[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

}  // namespace wootz
