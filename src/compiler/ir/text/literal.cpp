#include "compiler/ir/text/literal.hpp"

#include <charconv>

#include "base/half.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ir/text/scanner.hpp"

namespace wootz::ir::text {
namespace {

static_assert(std::endian::native == std::endian::little, "an element's bytes are the low ones of Bits");

// Masks of the fields of a float.
struct Fields {
  Bits sign;
  Bits exponent;
  Bits fraction;
  Bits quiet;  // The fraction of the usual NaN.
};

Fields fields_of(DType dtype) {
  const int width = dtype == DType::f64 ? 52 : dtype == DType::f32 ? 23 : dtype == DType::f16 ? 10 : 7;
  const Bits sign = Bits{1} << (8 * byte_size(dtype) - 1);
  const Bits fraction = (Bits{1} << width) - 1;
  return {sign, sign - 1 - fraction, fraction, Bits{1} << (width - 1)};
}

// Whether the whole token is a T.
template <class T, class... Base>
bool read_number(std::string_view token, T& value, Base... base) {
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value, base...);
  return error == std::errc() && end == token.data() + token.size();
}

// `rest` follows "nan".
std::optional<Bits> read_nan(const Fields& fields, std::string_view rest) {
  Bits fraction = fields.quiet;
  const bool valid = rest.empty() || (rest.starts_with("(0x") && rest.ends_with(')') &&
                                      read_number(rest.substr(3, rest.size() - 4), fraction, 16));
  if (!valid || fraction == 0 || fraction > fields.fraction) return std::nullopt;
  return fields.exponent | fraction;
}

std::optional<Bits> read_float(DType dtype, std::string_view token) {
  const bool negative = token.starts_with('-');
  if (const std::string_view magnitude = token.substr(negative ? 1 : 0); magnitude.starts_with("nan")) {
    const std::optional<Bits> nan = read_nan(fields_of(dtype), magnitude.substr(3));
    return nan && negative ? *nan | fields_of(dtype).sign : nan;
  }
  double wide = 0;
  float narrow = 0;
  if (dtype == DType::f64 ? !read_number(token, wide) : !read_number(token, narrow)) return std::nullopt;
  const double value = dtype == DType::f64 ? wide : narrow;
  const Bits bits = bits_of(dtype, {.real = value});
  if (std::isinf(scalar_of(dtype, bits).real) != std::isinf(value)) return std::nullopt;
  return bits;
}

std::optional<Bits> read_integer(DType dtype, std::string_view token) {
  Scalar value{.integer = token == "true" ? 1 : 0};
  const bool named = dtype == DType::boolean && (token == "true" || token == "false");
  if (!named && !read_number(token, value.integer)) return std::nullopt;
  if (make_integer_scalar(dtype, value.integer) != value) return std::nullopt;
  return bits_of(dtype, value);
}

}  // namespace

std::string spell_literal(DType dtype, Bits bits) {
  const Scalar value = scalar_of(dtype, bits);
  if (dtype == DType::boolean) return value.integer != 0 ? "true" : "false";
  if (is_integer(dtype)) return fmt::format("{}", value.integer);
  if (std::isnan(value.real)) {
    const Fields fields = fields_of(dtype);
    const Bits fraction = bits & fields.fraction;
    return fmt::format("{}nan{}", (bits & fields.sign) != 0 ? "-" : "",
                       fraction == fields.quiet ? "" : fmt::format("({:#x})", fraction));
  }
  return dtype == DType::f64 ? fmt::format("{}", value.real)
                             : fmt::format("{}", static_cast<float>(value.real));
}

Bits read_literal(DType dtype, std::string_view token) {
  const std::optional<Bits> bits = is_float(dtype) ? read_float(dtype, token) : read_integer(dtype, token);
  if (!bits) fail("{} is not a value of {}", shown(token), dtype);
  return *bits;
}

Bits bits_of(DType dtype, const Scalar& value) {
  if (dtype == DType::f64) return std::bit_cast<Bits>(value.real);
  if (dtype == DType::f32) return std::bit_cast<uint32_t>(static_cast<float>(value.real));
  if (is_half(dtype)) return to_half_bits(dtype, static_cast<float>(value.real));
  return static_cast<Bits>(value.integer) & ~Bits{0} >> (64 - 8 * byte_size(dtype));
}

Scalar scalar_of(DType dtype, Bits bits) {
  if (dtype == DType::f64) return {.real = std::bit_cast<double>(bits)};
  if (dtype == DType::f32) return {.real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  if (is_half(dtype)) return make_scalar(dtype, from_half_bits(dtype, static_cast<uint16_t>(bits)));
  return make_integer_scalar(dtype, static_cast<int64_t>(bits));
}

}  // namespace wootz::ir::text
