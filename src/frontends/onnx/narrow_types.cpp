#include "frontends/onnx/narrow_types.hpp"

#include <algorithm>

#include "base/dtype_limits.hpp"
#include "base/half.hpp"
#include "base/unaligned.hpp"
#include "compiler/ops/minifloat.hpp"

namespace wootz::onnx {
namespace {

using ops::Minifloat;
using Overflow = Minifloat::Overflow;

struct NarrowInteger {
  ElementType type;
  DType storage;
  IntegerRange range;
};

constexpr NarrowInteger narrow_integers[] = {
    {ElementType::int2, DType::i8, {-2, 1}},
    {ElementType::uint2, DType::u8, {0, 3}},
    {ElementType::int4, DType::i8, {-8, 7}},
    {ElementType::uint4, DType::u8, {0, 15}},
    {ElementType::uint16, DType::i32, {0, UINT16_MAX}},
    {ElementType::uint32, DType::i64, {0, UINT32_MAX}},
};

// float16 has all the values of these. float8e8m0, which is only an exponent, takes float32.
struct NarrowFloat {
  ElementType type;
  Minifloat format;
};

constexpr NarrowFloat narrow_floats[] = {
    {ElementType::float8e4m3fn, {3, -6, 448, Overflow::nan}},
    {ElementType::float8e4m3fnuz, {3, -7, 240, Overflow::nan, false}},
    {ElementType::float8e5m2, {2, -14, 57344, Overflow::infinity}},
    {ElementType::float8e5m2fnuz, {2, -15, 57344, Overflow::nan, false}},
    {ElementType::float6e2m3, {3, 0, 7.5}},
    {ElementType::float6e3m2, {2, -2, 28}},
    {ElementType::float4e2m1, {1, 0, 6}},
};

template <class Row, size_t count>
const Row* row_for(const Row (&rows)[count], ElementType type) {
  const Row* found = std::ranges::find(rows, type, &Row::type);
  return found == std::end(rows) ? nullptr : found;
}

float decode_minifloat(const Minifloat& format, int bits, int code) {
  const int sign = 1 << (bits - 1);
  if (code == sign && !format.has_negative_zero) return NAN;
  const int exponent = code % sign >> format.fraction_bits;
  const int one = 1 << format.fraction_bits;
  const int fraction = code % one;
  float magnitude = std::ldexp(static_cast<float>(exponent == 0 ? fraction : one + fraction),
                               format.lowest_exponent + std::max(exponent - 1, 0) - format.fraction_bits);
  if (magnitude > format.largest)
    magnitude = format.overflow == Overflow::infinity && fraction == 0 ? INFINITY : NAN;
  return code < sign ? magnitude : -magnitude;
}

// Of fields of up to 8 bits, through a table.
template <class Decode>
Array decoded_fields(const TensorProto& tensor, DType dtype, const Decode& decode) {
  using T = decltype(decode(0));
  const int bits = bit_size(tensor.type);
  std::array<T, 256> values{};
  for (int code = 0; code < 1 << bits; ++code) values[code] = decode(code);
  const Array codes = unpack_fields(tensor.bytes, bits, tensor.shape);
  Array result = Array::allocate(dtype, tensor.shape);
  std::ranges::transform(codes.elements<uint8_t>(), result.mutable_elements<T>().begin(),
                         [&](uint8_t code) { return values[code]; });
  return result;
}

template <class From, class To>
Array zero_extended(const TensorProto& tensor, DType dtype) {
  Array result = Array::allocate(dtype, tensor.shape);
  const std::span<To> elements = result.mutable_elements<To>();
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = load_unaligned<From>(tensor.bytes.data() + i * sizeof(From));
  return result;
}

ops::Value to_power_of_two(ops::Value x, const CastRules& rules) {
  constexpr double least = 0x1p-127;
  constexpr double greatest = 0x1p127;
  x = abs(convert(x, DType::f64));
  const ops::Value below = binade(x);
  ops::Value power = below;
  if (rules.rounding == CastRules::Rounding::up) power = select(below < x, below * 2, below);
  if (rules.rounding == CastRules::Rounding::nearest) power = select(x < below * 1.5, below, below * 2);
  power = rules.saturates ? clamp(power, least, greatest) : select((x < least) | (x > greatest), NAN, power);
  return select(is_nan(x), x, power);
}

}  // namespace

std::optional<DType> wider_dtype(ElementType type) {
  if (const NarrowInteger* integer = row_for(narrow_integers, type)) return integer->storage;
  if (row_for(narrow_floats, type) != nullptr) return DType::f16;
  return type == ElementType::float8e8m0 ? std::optional(DType::f32) : std::nullopt;
}

Array unpack_fields(const Bytes& bytes, int bits, std::vector<int64_t> shape) {
  if (bits == 8) return {DType::u8, std::move(shape), bytes};
  Array result = Array::allocate(DType::u8, std::move(shape));
  const auto* next = reinterpret_cast<const uint8_t*>(bytes.data());
  unsigned pending = 0;
  int pending_bits = 0;
  for (uint8_t& field : result.mutable_elements<uint8_t>()) {
    if (pending_bits < bits) {
      pending |= unsigned{*next++} << pending_bits;
      pending_bits += 8;
    }
    field = pending & ((1U << bits) - 1);
    pending >>= bits;
    pending_bits -= bits;
  }
  return result;
}

Array widened_elements(const TensorProto& tensor) {
  const DType dtype = storage_dtype(tensor.type);
  const int bits = bit_size(tensor.type);
  if (bits == 16) return zero_extended<uint16_t, int32_t>(tensor, dtype);
  if (bits == 32) return zero_extended<uint32_t, int64_t>(tensor, dtype);
  if (const NarrowInteger* integer = row_for(narrow_integers, tensor.type)) {
    return decoded_fields(tensor, dtype, [&](int code) {
      return static_cast<int8_t>(code > integer->range.highest ? code - (1 << bits) : code);
    });
  }
  if (const NarrowFloat* real = row_for(narrow_floats, tensor.type))
    return decoded_fields(tensor, dtype, [&](int code) {
      return to_half_bits(dtype, decode_minifloat(real->format, bits, code));
    });
  return decoded_fields(tensor, dtype,
                        [](int code) { return code == UINT8_MAX ? NAN : std::ldexp(1.0F, code - 127); });
}

std::optional<IntegerRange> integer_range(ElementType type) {
  if (const NarrowInteger* integer = row_for(narrow_integers, type)) return integer->range;
  const DType dtype = storage_dtype(type);
  return is_integer(dtype) ? std::optional(IntegerRange{smallest_integer(dtype), largest_integer(dtype)})
                           : std::nullopt;
}

Tensor cast(ops::Value x, ElementType type, const CastRules& rules) {
  const DType dtype = storage_dtype(type);
  if (const NarrowInteger* integer = row_for(narrow_integers, type)) {
    const auto lowest = static_cast<double>(integer->range.lowest);
    x = convert(x, dtype);
    x = ((x - lowest) & like(x, static_cast<double>(integer->range.highest) - lowest)) + lowest;
  } else if (const NarrowFloat* real = row_for(narrow_floats, type)) {
    x = round_to(real->format, x.dtype() == DType::f64 ? x : convert(x, DType::f32), rules.saturates);
    // The three that cannot hold a NaN make it zero.
    if (real->format.overflow == Overflow::largest) x = select(is_nan(x), 0, x);
  } else if (type == ElementType::float8e8m0) {
    x = to_power_of_two(x, rules);
  }
  return {convert(x, dtype), type};
}

}  // namespace wootz::onnx
