// float16, bfloat16 and TF32 to and from float32, rounding to nearest even.
#pragma once

namespace standin {

inline float from_bits(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned to_bits(float value) { return __builtin_bit_cast(unsigned, value); }

inline unsigned shift_and_round(unsigned bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

inline float from_bfloat16(unsigned short bits) { return from_bits(unsigned{bits} << 16); }

inline unsigned short to_bfloat16(float value) {
  return __builtin_isnan(value) ? 0x7fff : shift_and_round(to_bits(value), 16);
}

inline float round_to_tf32(float value) {
  return __builtin_isnan(value) ? value : from_bits(shift_and_round(to_bits(value), 13) << 13);
}

inline constexpr unsigned float16_rebias = (127 - 15) << 23;

inline float from_float16(unsigned short bits) {
  const unsigned magnitude = bits & 0x7fffU;
  const float value = magnitude < 0x400    ? static_cast<float>(magnitude) * 0x1p-24F
                      : magnitude < 0x7c00 ? from_bits((magnitude << 13) + float16_rebias)
                                           : from_bits(magnitude << 13 | 0x7f800000);
  return bits == magnitude ? value : -value;
}

inline unsigned short to_float16(float value) {
  if (__builtin_isnan(value)) return 0x7fff;
  const unsigned sign = to_bits(value) >> 16 & 0x8000;
  const float magnitude = __builtin_fabsf(value);
  if (magnitude >= 65520) return sign | 0x7c00;
  // The last place of 0.5 is worth as much as that of a subnormal float16.
  if (magnitude < 0x1p-14F) return sign | (to_bits(magnitude + 0.5F) - to_bits(0.5F));
  return sign | shift_and_round(to_bits(magnitude) - float16_rebias, 13);
}

}  // namespace standin
