#include "compiler/ops/quantized_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "base/dtype_limits.hpp"
#include "base/half.hpp"
#include "compiler/ir/primitives/block_packing.hpp"
#include "compiler/ops/math.hpp"

namespace wootz::ops {
namespace {

constexpr int64_t shortest_float_block = 8;
constexpr int64_t longest_float_block = 128;

struct CodeBounds {
  int lowest = 0;
  int highest = 0;
};

// Of a stretch of an int8 or uint8 array.
CodeBounds bounds_of(const Array& codes, int64_t first, int64_t count) {
  const auto bounds = [&](auto elements) {
    auto lowest = elements[first];
    auto highest = lowest;
    for (const auto code : elements.subspan(first, count)) {
      lowest = std::min(lowest, code);
      highest = std::max(highest, code);
    }
    return CodeBounds{lowest, highest};
  };
  return codes.dtype == DType::i8 ? bounds(codes.elements<int8_t>()) : bounds(codes.elements<uint8_t>());
}

int64_t group_length(const QuantizedMatrix& matrix) { return matrix.depth() / matrix.groups(); }

// Whether each weight is its scale times a signed integer of this many bits.
bool is_symmetric(const QuantizedMatrix& matrix, int bits) {
  const int64_t length = group_length(matrix);
  const auto limit = static_cast<float>(1 << (bits - 1));
  for (int64_t group = 0; group < matrix.scales.element_count(); ++group) {
    const float zero = matrix.zero_points.elements<float>()[group];
    const CodeBounds codes = bounds_of(matrix.codes, group * length, length);
    if (matrix.offsets.elements<float>()[group] != 0 || zero != std::trunc(zero) ||
        codes.lowest - zero < -limit || codes.highest - zero >= limit)
      return false;
  }
  return true;
}

// The codes, each less `base_of` its group, modulo 256.
template <class BaseOf>
Array rebased(const QuantizedMatrix& matrix, DType dtype, const BaseOf& base_of) {
  const Array result = Array::allocate(dtype, matrix.codes.shape);
  const int64_t length = group_length(matrix);
  for (int64_t group = 0; group < matrix.scales.element_count(); ++group) {
    const int base = base_of(group);
    std::ranges::transform(matrix.codes.elements<uint8_t>().subspan(group * length, length),
                           &result.mutable_elements<uint8_t>()[group * length],
                           [base](uint8_t code) { return static_cast<uint8_t>(code - base); });
  }
  return result;
}

BlockFormat format_for(const QuantizedMatrix& matrix) {
  using Code = BlockFormat::Code;
  BlockFormat format{.code = Code::f32, .bits = static_cast<uint8_t>(fits_four_bits(matrix) ? 4 : 8)};
  if (is_half(matrix.dtype)) format.code = matrix.dtype == DType::f16 ? Code::f16 : Code::bf16;
  format.has_minimum = !is_symmetric(matrix, format.bits);
  format.zero = format.has_minimum ? 0 : 1 << (format.bits - 1);
  format.group = longest_float_block;
  while (group_length(matrix) % format.group != 0) format.group -= shortest_float_block;
  return format;
}

// `block_at` takes the position of a block's first weight, and the number of its group.
template <class BlockAt>
BlockMatrix packed_blocks(Builder& builder, const QuantizedMatrix& matrix, const BlockFormat& format,
                          const BlockAt& block_at) {
  const int64_t bytes = panel_bytes(format, matrix.depth());
  const Array panels =
      Array::allocate(DType::u8, {1, (matrix.outputs() + panel_width - 1) / panel_width, bytes});
  std::ranges::fill(panels.mutable_elements<uint8_t>(), 0);
  for (int64_t output = 0; output < matrix.outputs(); ++output) {
    for (int64_t index = 0; index < matrix.depth() / format.group; ++index) {
      const int64_t first = output * matrix.depth() + index * format.group;
      pack_block(format, block_at(first, first / group_length(matrix)), index,
                 static_cast<int>(output % panel_width),
                 panels.bytes.mutable_data() + output / panel_width * bytes);
    }
  }
  return {builder.constant(matrix.name, panels), format, matrix.outputs(), matrix.depth()};
}

}  // namespace

std::optional<SignedCodes> signed_codes(const QuantizedMatrix& matrix) {
  if (matrix.dtype != DType::f32 || matrix.groups() != 1) return std::nullopt;
  const std::span<const float> given = matrix.zero_points.elements<float>();
  if (is_symmetric(matrix, 8))
    return SignedCodes{rebased(matrix, DType::i8, [&](int64_t row) { return static_cast<int>(given[row]); })};

  const int shift = matrix.codes.dtype == DType::u8 ? -INT8_MIN : 0;
  const Array zero_points = Array::allocate(DType::f32, {matrix.outputs()});
  for (int64_t row = 0; row < matrix.outputs(); ++row) {
    const float zero = given[row] - static_cast<float>(shift);
    if (matrix.offsets.elements<float>()[row] != 0 || !fits(DType::i8, zero)) return std::nullopt;
    zero_points.mutable_elements<float>()[row] = zero;
  }
  return SignedCodes{rebased(matrix, DType::i8, [&](int64_t /*row*/) { return shift; }), zero_points};
}

bool fits_four_bits(const QuantizedMatrix& matrix) {
  const CodeBounds codes = bounds_of(matrix.codes, 0, matrix.codes.element_count());
  return codes.highest - codes.lowest < 16;
}

bool suits_blocks(const QuantizedMatrix& matrix) { return group_length(matrix) % shortest_float_block == 0; }

BlockMatrix in_blocks(Builder& builder, const QuantizedMatrix& matrix) {
  const BlockFormat format = format_for(matrix);
  const std::span<const float> zero_points = matrix.zero_points.elements<float>();
  const int lowest = bounds_of(matrix.codes, 0, matrix.codes.element_count()).lowest;
  const Array codes = rebased(matrix, DType::u8, [&](int64_t group) {
    return format.has_minimum ? lowest : static_cast<int>(zero_points[group]) - format.zero;
  });

  return packed_blocks(builder, matrix, format, [&](int64_t first, int64_t group) {
    const float scale = matrix.scales.elements<float>()[group];
    return FloatBlock{scale,
                      std::fma(zero_points[group] - lowest, scale, -matrix.offsets.elements<float>()[group]),
                      codes.elements<uint8_t>().subspan(first, format.group)};
  });
}

std::optional<Value> linear_in_int8(Value x, const QuantizedMatrix& matrix, int bits) {
  const std::span<const float> zero_points = matrix.zero_points.elements<float>();
  const std::span<const float> scales = matrix.scales.elements<float>();
  const auto middle = static_cast<float>(1 << (bits - 1));
  BlockFormat format{.code = BlockFormat::Code::integer, .bits = static_cast<uint8_t>(bits)};
  format.has_minimum = std::ranges::any_of(zero_points, [&](float zero) { return zero != middle; });
  format.zero = format.has_minimum ? 0 : 1 << (bits - 1);
  const bool suits =
      matrix.codes.dtype == DType::u8 && is_valid(format) && group_length(matrix) % format.group == 0 &&
      std::ranges::all_of(scales, [](float scale) { return std::abs(scale) < 0x1p100F; }) &&
      std::ranges::all_of(zero_points, [](float zero) { return fits(DType::u8, zero); }) &&
      std::ranges::all_of(matrix.offsets.elements<float>(), [](float offset) { return offset == 0; });
  if (!suits) return std::nullopt;

  // A power of two for each output brings its scales into the range of float16.
  const Array units = Array::allocate(DType::f32, {matrix.outputs()});
  for (int64_t output = 0; output < matrix.outputs(); ++output) {
    float largest = 0x1p-100F;
    for (const float scale : scales.subspan(output * matrix.groups(), matrix.groups()))
      largest = std::max(largest, std::abs(scale));
    units.mutable_elements<float>()[output] = std::ldexp(1.0F, std::ilogb(largest));
  }
  Block block;
  const BlockMatrix weights =
      packed_blocks(x.builder(), matrix, format, [&](int64_t first, int64_t group) -> const Block& {
        block.scale =
            to_half_bits(DType::f16, scales[group] / units.elements<float>()[group / matrix.groups()]);
        block.minimum =
            to_half_bits(DType::f16, from_half_bits(DType::f16, block.scale) * zero_points[group]);
        std::ranges::copy(matrix.codes.elements<uint8_t>().subspan(first, format.group), block.codes);
        return block;
      });
  return block_linear(x, weights) * x.builder().constant(matrix.name, units);
}

}  // namespace wootz::ops
