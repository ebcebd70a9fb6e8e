// Each function reads one block. Its comment gives the block's fields in order, with their sizes in bytes.

#include "frontends/llm/tensor_types.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"

namespace wootz::llm {
namespace {

using ir::Block;
using Code = BlockFormat::Code;

constexpr uint16_t half_sign = 0x8000;

uint16_t two_bytes(const uint8_t* bytes) { return static_cast<uint16_t>(bytes[0] | bytes[1] << 8); }
uint32_t four_bytes(const uint8_t* bytes) { return two_bytes(bytes) | uint32_t{two_bytes(bytes + 2)} << 16; }

// The low bits of all the bytes come first, then the next bits of all, and so on. They go to `shift` and up.
template <int bits, int count, int shift = 0>
void unpack_bits(const uint8_t* __restrict bytes, uint8_t* __restrict codes) {
  for (int part = 0; part < 8 / bits; ++part) {
    for (int i = 0; i < count; ++i) {
      const int field = (bytes[i] >> (bits * part) & ((1 << bits) - 1)) << shift;
      codes[part * count + i] = static_cast<uint8_t>(shift == 0 ? field : field | codes[part * count + i]);
    }
  }
}

void add_fifth_bits(const uint8_t* bytes, uint8_t* codes) {
  const uint32_t bits = four_bytes(bytes);
  for (int i = 0; i < 32; ++i) codes[i] |= (bits & 1U << i) != 0 ? 16 : 0;
}

// Scale 2, codes 16.
void q4_0(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  unpack_bits<4, 16>(bytes + 2, block.codes);
}

// Scale 2, minimum 2 (which is added), codes 16.
void q4_1(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  block.minimum = two_bytes(bytes + 2) ^ half_sign;
  unpack_bits<4, 16>(bytes + 4, block.codes);
}

// Scale 2, fifth bits 4, low bits 16.
void q5_0(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  unpack_bits<4, 16>(bytes + 6, block.codes);
  add_fifth_bits(bytes + 2, block.codes);
}

// Scale 2, minimum 2 (which is added), fifth bits 4, low bits 16.
void q5_1(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  block.minimum = two_bytes(bytes + 2) ^ half_sign;
  unpack_bits<4, 16>(bytes + 8, block.codes);
  add_fifth_bits(bytes + 4, block.codes);
}

// Scale 2, signed codes 32.
void q8_0(const uint8_t* __restrict bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int i = 0; i < 32; ++i) block.codes[i] = bytes[2 + i] ^ 0x80;
}

// Group scales and minimums 16, codes 64, scale 2, minimum 2.
void q2_k(const uint8_t* bytes, Block& block) {
  for (int group = 0; group < 16; ++group) {
    block.group_scales[group] = static_cast<int8_t>(bytes[group] & 15);
    block.group_minimums[group] = bytes[group] >> 4;
  }
  for (int half = 0; half < 2; ++half) unpack_bits<2, 32>(bytes + 16 + 32 * half, block.codes + 128 * half);
  block.scale = two_bytes(bytes + 80);
  block.minimum = two_bytes(bytes + 82);
}

// Third bits 32, low bits 64, the group scales' low bits 8 and high bits 4, scale 2.
void q3_k(const uint8_t* bytes, Block& block) {
  for (int half = 0; half < 2; ++half) unpack_bits<2, 32>(bytes + 32 + 32 * half, block.codes + 128 * half);
  unpack_bits<1, 32, 2>(bytes, block.codes);
  uint8_t scales[16];
  unpack_bits<4, 8>(bytes + 96, scales);
  unpack_bits<2, 4, 4>(bytes + 104, scales);
  for (int group = 0; group < 16; ++group)
    block.group_scales[group] = static_cast<int8_t>(scales[group] - 32);
  block.scale = two_bytes(bytes + 108);
}

// Scale 2, minimum 2, and 12 with a 6-bit scale and minimum for each of eight groups.
void six_bit_groups(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  block.minimum = two_bytes(bytes + 2);
  for (int i = 0; i < 4; ++i) {
    const int scale = bytes[4 + i];
    const int minimum = bytes[8 + i];
    const int later = bytes[12 + i];
    block.group_scales[i] = static_cast<int8_t>(scale & 63);
    block.group_minimums[i] = minimum & 63;
    block.group_scales[4 + i] = static_cast<int8_t>((later & 15) | scale >> 6 << 4);
    block.group_minimums[4 + i] = later >> 4 | minimum >> 6 << 4;
  }
}

// Those 16, codes 128.
void q4_k(const uint8_t* bytes, Block& block) {
  six_bit_groups(bytes, block);
  for (int pair = 0; pair < 4; ++pair) unpack_bits<4, 32>(bytes + 16 + 32 * pair, block.codes + 64 * pair);
}

// Those 16, fifth bits 32, low bits 128.
void q5_k(const uint8_t* bytes, Block& block) {
  six_bit_groups(bytes, block);
  for (int pair = 0; pair < 4; ++pair) unpack_bits<4, 32>(bytes + 48 + 32 * pair, block.codes + 64 * pair);
  unpack_bits<1, 32, 4>(bytes + 16, block.codes);
}

// Low bits 128, high bits 64, signed group scales 16, scale 2.
void q6_k(const uint8_t* bytes, Block& block) {
  for (int half = 0; half < 2; ++half) {
    unpack_bits<4, 64>(bytes + 64 * half, block.codes + 128 * half);
    unpack_bits<2, 32, 4>(bytes + 128 + 32 * half, block.codes + 128 * half);
  }
  for (int group = 0; group < 16; ++group)
    block.group_scales[group] = static_cast<int8_t>(bytes[192 + group]);
  block.scale = two_bytes(bytes + 208);
}

// Scale 2, the group scales' high bits 2 and low bits 4, codes 128.
void iq4_xs(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int group = 0; group < 8; ++group) {
    const int low = bytes[4 + group / 2] >> (group % 2 * 4) & 15;
    const int high = two_bytes(bytes + 2) >> (2 * group) & 3;
    block.group_scales[group] = static_cast<int8_t>((low | high << 4) - 32);
    unpack_bits<4, 16>(bytes + 8 + 16 * group, block.codes + 32 * group);
  }
}

// Exponent 1, codes 16. The scale is 2^(exponent - 128), which is subnormal for the lowest two.
void mxfp4(const uint8_t* bytes, Block& block) {
  block.scale = static_cast<uint16_t>(bytes[0] < 2 ? 0x20 << bytes[0] : (bytes[0] - 1) << 7);
  unpack_bits<4, 16>(bytes + 1, block.codes);
}

// In the types with codebooks, a group's scale is stored as half of an odd number.
int8_t odd(unsigned half) { return static_cast<int8_t>(2 * half + 1); }

void odd_nibbles(const uint8_t* bytes, int count, Block& block) {
  for (int group = 0; group < count; ++group)
    block.group_scales[group] = odd(bytes[group / 2] >> (group % 2 * 4) & 15);
}

// The eighth sign makes their number even.
uint8_t with_parity(unsigned seven) { return static_cast<uint8_t>(seven | (std::popcount(seven) & 1) << 7); }

// Four times seven signs, and a group's scale above them.
void signs_and_scale(const uint8_t* bytes, int group, Block& block) {
  const uint32_t bits = four_bytes(bytes);
  for (int i = 0; i < 4; ++i) block.signs[4 * group + i] = with_parity(bits >> (7 * i) & 127);
  block.group_scales[group] = odd(bits >> 28);
}

// Scale 2, indices 32, and for each group 2: three more bits of its indices, three of scale, and its sign.
void iq1_s(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int group = 0; group < 8; ++group) {
    const unsigned bits = two_bytes(bytes + 34 + 2 * group);
    block.group_scales[group] = odd(bits >> 12 & 7);
    for (int i = 0; i < 4; ++i) {
      block.indices[4 * group + i] = bytes[2 + 4 * group + i] | (bits >> (3 * i) & 7) << 8;
      block.signs[4 * group + i] = (bits >> 15) * 255;
    }
  }
}

// Indices 32, their high bits and signs 16, and four times 2: four group scales, and a quarter of the scale.
void iq1_m(const uint8_t* bytes, Block& block) {
  for (int i = 0; i < 32; ++i) {
    const unsigned nibble = bytes[32 + i / 2] >> (i % 2 * 4) & 15;
    block.indices[i] = bytes[i] | (nibble & 7) << 8;
    block.signs[i] = (nibble >> 3) * 255;
  }
  block.scale = 0;
  for (int quarter = 0; quarter < 4; ++quarter) {
    const unsigned bits = two_bytes(bytes + 48 + 2 * quarter);
    for (int i = 0; i < 4; ++i) block.group_scales[4 * quarter + i] = odd(bits >> (3 * i) & 7);
    block.scale |= bits >> 12 << (4 * quarter);
  }
}

// Scale 2, and for each group: indices 4, signs and scale 4.
void iq2_xxs(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int group = 0; group < 8; ++group) {
    std::copy_n(bytes + 2 + 8 * group, 4, block.indices + 4 * group);
    signs_and_scale(bytes + 6 + 8 * group, group, block);
  }
}

// Scale 2, indices of nine bits below seven signs 64, group scales 8.
void iq2_xs(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int i = 0; i < 32; ++i) {
    const unsigned bits = two_bytes(bytes + 2 + 2 * i);
    block.indices[i] = bits & 511;
    block.signs[i] = with_parity(bits >> 9);
  }
  odd_nibbles(bytes + 66, 16, block);
}

// Scale 2, indices 32, signs 32, the indices' high bits 8, group scales 8.
void iq2_s(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int i = 0; i < 32; ++i) block.indices[i] = bytes[2 + i] | (bytes[66 + i / 4] >> (i % 4 * 2) & 3) << 8;
  std::copy_n(bytes + 34, 32, block.signs);
  odd_nibbles(bytes + 74, 16, block);
}

// Scale 2, indices 64, signs and group scales 32.
void iq3_xxs(const uint8_t* bytes, Block& block) {
  block.scale = two_bytes(bytes);
  std::copy_n(bytes + 2, 64, block.indices);
  for (int group = 0; group < 8; ++group) signs_and_scale(bytes + 66 + 4 * group, group, block);
}

// Scale 2, indices 64, their ninth bits 8, signs 32, group scales 4.
void iq3_s(const uint8_t* __restrict bytes, Block& block) {
  block.scale = two_bytes(bytes);
  for (int group = 0; group < 8; ++group) {
    for (int i = 0; i < 8; ++i)
      block.indices[8 * group + i] = bytes[2 + 8 * group + i] | ((bytes[66 + group] & 1 << i) != 0 ? 256 : 0);
  }
  std::copy_n(bytes + 74, 32, block.signs);
  odd_nibbles(bytes + 106, 8, block);
}

// Group scales 4, codes 32. A scale's sign means nothing, and the positive NaN is zero.
void nvfp4(const uint8_t* bytes, Block& block) {
  for (int group = 0; group < 4; ++group) {
    block.group_scales[group] = static_cast<int8_t>(bytes[group] == 127 ? 0 : bytes[group] & 127);
    unpack_bits<4, 8>(bytes + 4 + 8 * group, block.codes + 16 * group);
  }
}

constexpr TensorType types[] = {
    {0, "F32", 4, {Code::f32, 32}},
    {1, "F16", 2, {Code::f16, 16}},
    {30, "BF16", 2, {Code::bf16, 16}},
    {8, "Q8_0", 34, {Code::integer, 8, 128}, q8_0},
    {2, "Q4_0", 18, {Code::integer, 4, 8}, q4_0},
    {3, "Q4_1", 20, {.code = Code::integer, .bits = 4, .has_minimum = true}, q4_1},
    {6, "Q5_0", 22, {Code::integer, 5, 16}, q5_0},
    {7, "Q5_1", 24, {.code = Code::integer, .bits = 5, .has_minimum = true}, q5_1},
    {10,
     "Q2_K",
     84,
     {.code = Code::integer, .bits = 2, .group = 16, .is_nested = true, .has_minimum = true},
     q2_k},
    {11, "Q3_K", 110, {.code = Code::integer, .bits = 3, .zero = 4, .group = 16, .is_nested = true}, q3_k},
    {12, "Q4_K", 144, {.code = Code::integer, .bits = 4, .is_nested = true, .has_minimum = true}, q4_k},
    {13, "Q5_K", 176, {.code = Code::integer, .bits = 5, .is_nested = true, .has_minimum = true}, q5_k},
    {14, "Q6_K", 210, {.code = Code::integer, .bits = 6, .zero = 32, .group = 16, .is_nested = true}, q6_k},
    {20, "IQ4_NL", 18, {Code::iq4, 4}, q4_0},
    {23, "IQ4_XS", 136, {.code = Code::iq4, .bits = 4, .is_nested = true}, iq4_xs},
    {19, "IQ1_S", 50, ir::codebook_format(Code::iq1_s), iq1_s},
    {29, "IQ1_M", 56, ir::codebook_format(Code::iq1_m), iq1_m},
    {16, "IQ2_XXS", 66, ir::codebook_format(Code::iq2_xxs), iq2_xxs},
    {17, "IQ2_XS", 74, ir::codebook_format(Code::iq2_xs), iq2_xs},
    {22, "IQ2_S", 82, ir::codebook_format(Code::iq2_s), iq2_s},
    {18, "IQ3_XXS", 98, ir::codebook_format(Code::iq3_xxs), iq3_xxs},
    {21, "IQ3_S", 110, ir::codebook_format(Code::iq3_s), iq3_s},
    {39, "MXFP4", 17, {Code::fp4, 4}, mxfp4},
    {40, "NVFP4", 36, ir::nvfp4_format, nvfp4},
    {43, "F8_E4M3", 1, ir::f8_format},
};

// So that a refusal can name them.
constexpr std::pair<uint32_t, std::string_view> other_types[] = {
    {9, "Q8_1"}, {15, "Q8_K"},  {24, "I8"},    {25, "I16"},  {26, "I32"}, {27, "I64"},
    {28, "F64"}, {34, "TQ1_0"}, {35, "TQ2_0"}, {41, "Q1_0"}, {42, "Q2_0"}};

}  // namespace

void pack_row(const TensorType& type, std::span<const std::byte> row, int column, std::byte* panel) {
  if (type.format.is_float()) return ir::pack_floats(type.format, row, column, panel);
  ir::Block block;
  for (size_t index = 0; index * type.block_bytes < row.size(); ++index) {
    type.unpack(reinterpret_cast<const uint8_t*>(&row[index * type.block_bytes]), block);
    ir::pack_block(type.format, block, static_cast<int64_t>(index), column, panel);
  }
}

const TensorType* find_quantized_type(std::string_view name) {
  const auto* found = std::ranges::find_if(types, [&](const TensorType& type) {
    return type.unpack != nullptr &&
           std::ranges::equal(type.name, name, {}, [](char c) { return std::tolower(c); });
  });
  return found == std::end(types) ? nullptr : found;
}

const TensorType& type_of(const Tensor& tensor) {
  std::string supported;
  for (const TensorType& type : types) {
    if (type.number == tensor.type) return type;
    supported += fmt::format("{}{}", supported.empty() ? "" : ", ", type.name);
  }
  std::string name = fmt::format("number {}", tensor.type);
  for (const auto& [number, other] : other_types) {
    if (number == tensor.type) name = other;
  }
  fail("the tensor '{}' has the type {}; get a file of the types that Wootz reads: {}", escaped(tensor.name),
       name, supported);
}

}  // namespace wootz::llm
