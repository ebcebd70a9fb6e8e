#include "base/size_op.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace wootz {
namespace {

uint64_t magnitude(int64_t x) { return x < 0 ? -static_cast<uint64_t>(x) : static_cast<uint64_t>(x); }

int64_t integer_power(int64_t base, int64_t exponent) {
  require(exponent >= 0, "the size {} ** {} is not an integer", base, exponent);
  int64_t result = 1;
  // Past 64 factors, any base but 0, 1 and -1 has overflowed.
  for (int64_t i = std::min(exponent, 64 + exponent % 2); i > 0; --i)
    result = apply(SizeOp::multiply, result, base);
  return result;
}

// Rounds once, also where the operands have more bits than a float.
double true_divide(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return static_cast<double>(a) / static_cast<double>(b);
  const int shift = 64 + std::countl_zero(magnitude(a));
  const __uint128_t dividend = __uint128_t{magnitude(a)} << shift;
  const __uint128_t quotient = dividend / magnitude(b) | (dividend % magnitude(b) != 0 ? 1U : 0U);
  return std::ldexp(static_cast<double>(quotient), -shift) * ((a < 0) == (b < 0) ? 1 : -1);
}

double float_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// It goes through decimal text, since scaling would round: 2.675 is a little less, and gives 2.67.
double round_digits(double x, int64_t digits) {
  constexpr int64_t most_digits = 323;
  constexpr int64_t largest_exponent = 308;
  if (digits > most_digits) return x;
  if (digits < -largest_exponent) return 0;
  if (digits < 0) return x - std::remainder(x, std::pow(10.0, static_cast<double>(-digits)));
  const std::string text = fmt::format("{:.{}f}", x, digits);
  std::from_chars(text.data(), text.data() + text.size(), x);
  return x;
}

int64_t apply_to_floats(SizeOp op, int64_t a, int64_t b) {
  const bool divides =
      op == SizeOp::true_divide || op == SizeOp::float_divide || op == SizeOp::float_remainder;
  require(!divides || b != 0, "a number that is computed from sizes is divided by zero");
  const double result = apply_unchecked(op, a, b);
  require(std::isfinite(result), "a float that is computed from sizes is not finite");
  if (gives_float(op)) return to_ordinal(result);
  require(result >= -0x1p63 && result < 0x1p63, "the size {} does not fit 64 bits", result);
  return static_cast<int64_t>(result);
}

}  // namespace

int64_t to_ordinal(double value) {
  const auto bits = std::bit_cast<int64_t>(std::abs(value));
  return value < 0 ? -bits : bits;
}

double from_ordinal(int64_t ordinal) {
  const auto value = std::bit_cast<double>(magnitude(ordinal));
  return ordinal < 0 ? -value : value;
}

int64_t apply(SizeOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case SizeOp::add:
      require(!__builtin_add_overflow(a, b, &result), "the size {} + {} does not fit 64 bits", a, b);
      return result;
    case SizeOp::multiply:
      require(!__builtin_mul_overflow(a, b, &result), "the size {} * {} does not fit 64 bits", a, b);
      return result;
    case SizeOp::floor_divide:
    case SizeOp::remainder: {
      require(b != 0, "the size {} is divided by zero", a);
      if (b == -1) return op == SizeOp::remainder ? 0 : apply(SizeOp::multiply, a, -1);
      const int64_t rounded_up = a % b != 0 && (a < 0) != (b < 0) ? 1 : 0;
      return op == SizeOp::remainder ? a % b + rounded_up * b : a / b - rounded_up;
    }
    case SizeOp::min: return std::min(a, b);
    case SizeOp::max: return std::max(a, b);
    case SizeOp::equal: return a == b ? 1 : 0;
    case SizeOp::less: return a < b ? 1 : 0;
    case SizeOp::power: return integer_power(a, b);
    default: return apply_to_floats(op, a, b);
  }
}

double apply_unchecked(SizeOp op, int64_t a, int64_t b) {
  const double x = from_ordinal(a);
  const double y = from_ordinal(b);
  switch (op) {
    case SizeOp::to_float: return static_cast<double>(a);
    case SizeOp::true_divide: return true_divide(a, b);
    case SizeOp::float_add: return x + y;
    case SizeOp::float_multiply: return x * y;
    case SizeOp::float_divide: return x / y;
    case SizeOp::float_remainder: return float_remainder(x, y);
    case SizeOp::float_power: return std::pow(x, y);
    case SizeOp::sqrt: return std::sqrt(x);
    case SizeOp::log2: return std::log2(x);
    case SizeOp::round_digits: return round_digits(x, b);
    case SizeOp::floor: return std::floor(x);
    case SizeOp::ceil: return std::ceil(x);
    case SizeOp::trunc: return std::trunc(x);
    case SizeOp::round: return std::nearbyint(x);
    default: unreachable();
  }
}

}  // namespace wootz
