#include "language/chat/jinja/arithmetic.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "language/chat/jinja/formatting.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

[[noreturn]] void fail_overflow() { fail("integers beyond 64 bits are not supported"); }

int64_t checked_subtract(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_sub_overflow(a, b, &result)) fail_overflow();
  return result;
}

int64_t integer_power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2) result = checked_multiply(result, base);
    if (exponent > 1) base = checked_multiply(base, base);
  }
  return result;
}

// The remainder has the sign of the divisor.
int64_t integer_modulo(int64_t a, int64_t b) {
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t apply_to_integers(Operator op, int64_t a, int64_t b) {
  switch (op) {
    case Operator::add: return checked_add(a, b);
    case Operator::subtract: return checked_subtract(a, b);
    case Operator::multiply: return checked_multiply(a, b);
    case Operator::floor_divide:
      return b == -1 ? checked_subtract(0, a) : a / b - (integer_modulo(a, b) != a % b);
    case Operator::modulo: return integer_modulo(a, b);
    case Operator::power: return integer_power(a, b);
    case Operator::divide: break;
  }
  unreachable();
}

double float_modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Not floor(a / b), whose quotient may round up to the next integer.
double float_floor_divide(double a, double b) {
  const double rest = std::fmod(a, b);
  const double quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5);
}

double float_power(double a, double b) {
  const double result = std::pow(a, b);
  require(std::isfinite(result) || !std::isfinite(a) || !std::isfinite(b),
          "{} ** {} is not a finite real number", a, b);
  return result;
}

double apply_to_floats(Operator op, double a, double b) {
  switch (op) {
    case Operator::add: return a + b;
    case Operator::subtract: return a - b;
    case Operator::multiply: return a * b;
    case Operator::divide: return a / b;
    case Operator::floor_divide: return float_floor_divide(a, b);
    case Operator::modulo: return float_modulo(a, b);
    case Operator::power: return float_power(a, b);
  }
  unreachable();
}

Value apply_to_numbers(Operator op, const Value& a, const Value& b) {
  const bool divides = op == Operator::divide || op == Operator::floor_divide || op == Operator::modulo;
  require(!divides || b.as_double() != 0, "division by zero");
  if (a.is_integral() && b.is_integral()) {
    if (op == Operator::divide) {
      // Python rounds once, and we would round the operands too.
      require(std::abs(a.as_double()) < 0x1p53 && std::abs(b.as_double()) < 0x1p53,
              "`/` is not supported for integers beyond 53 bits");
    } else if (op != Operator::power || b.as_integer() >= 0) {
      return Value::integer(apply_to_integers(op, a.as_integer(), b.as_integer()),
                            std::min(a.integer_origin(), b.integer_origin()));
    }
  }
  spend(2);
  return Value::floating(apply_to_floats(op, a.as_double(), b.as_double()));
}

// Appends `more` to `items` so many times.
Value extended(const Value& model, List items, const List& more, int64_t times) {
  for (; times > 0 && !more.empty(); --times) {
    for (const Value& item : more) items.push_back(item);
  }
  return model.is_list() ? Value(std::move(items)) : Value::tuple(std::move(items));
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

struct Numeral {
  bool negative = false;
  std::string digits;  // In lower case, without the sign.
};

Numeral read_numeral(std::string_view text) {
  Numeral numeral;
  const Text stripped = strip(untrusted(text), {});
  std::string_view rest = stripped.bytes();
  numeral.negative = rest.starts_with('-');
  if (numeral.negative || rest.starts_with('+')) rest.remove_prefix(1);
  for (const Character c : Characters(rest)) {
    if (c.code >= 0x80 && is_decimal(c.code))
      fail("reading `{}` as a number is not supported", excerpt(text));
    numeral.digits +=
        c.code >= 0x80 ? '?' : static_cast<char>(c.code >= 'A' && c.code <= 'Z' ? c.code + 32 : c.code);
  }
  return numeral;
}

}  // namespace

Value apply(Operator op, const Value& a, const Value& b) {
  if (a.is_number() && b.is_number()) return apply_to_numbers(op, a, b);
  if (op == Operator::add && a.is_string() && b.is_string()) {
    if (a.is_markup() || b.is_markup()) return Value::markup(escape_html(a) + escape_html(b));
    return a.text() + b.text();
  }
  if (op == Operator::add && a.is_list_or_tuple() && a.kind() == b.kind())
    return extended(a, a.items(), b.items(), 1);
  if (op == Operator::multiply && (a.is_integral() || b.is_integral())) {
    const Value& repeated = a.is_integral() ? b : a;
    const int64_t times = (a.is_integral() ? a : b).as_integer();
    if (repeated.is_string()) return string_like(repeated, repeat(repeated.text(), times));
    if (repeated.is_list_or_tuple()) return extended(repeated, {}, repeated.items(), times);
  }
  if (op == Operator::modulo && a.is_string()) return format_with_percent(a, b);

  a.require_defined();
  b.require_defined();
  constexpr std::string_view symbols[] = {"+", "-", "*", "/", "//", "%", "**"};
  fail("`{}` does not apply to {} and {}", symbols[static_cast<int>(op)], a.type_name(), b.type_name());
}

Value negate(const Value& value) {
  if (value.is_integral())
    return Value::integer(checked_subtract(0, value.as_integer()), value.integer_origin());
  return Value::floating(-value.as_double());
}

Value positive(const Value& value) {
  if (value.is_integral()) return Value::integer(value.as_integer(), value.integer_origin());
  return Value::floating(value.as_double());
}

int64_t checked_add(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) fail_overflow();
  return result;
}

int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) fail_overflow();
  return result;
}

int64_t to_integer(double value) {
  require(std::isfinite(value), "{} cannot become an int", value);
  if (value < -0x1p63 || value >= 0x1p63) fail_overflow();
  return static_cast<int64_t>(value);
}

size_t count_steps(int64_t start, int64_t stop, int64_t step) {
  require(step != 0, "the step cannot be zero");
  if (step > 0 ? start >= stop : start <= stop) return 0;
  const uint64_t distance = static_cast<uint64_t>(std::max(start, stop)) - std::min(start, stop);
  return (distance - 1) / (step > 0 ? step : -static_cast<uint64_t>(step)) + 1;
}

std::optional<int64_t> parse_integer(std::string_view text, int64_t base) {
  auto [negative, digits] = read_numeral(text);
  const int prefixed = digits.starts_with("0x")   ? 16
                       : digits.starts_with("0o") ? 8
                       : digits.starts_with("0b") ? 2
                                                  : 0;
  if (prefixed && (base == 0 || base == prefixed)) {
    base = prefixed;
    digits.erase(0, digits.size() > 2 && digits[2] == '_' ? 3 : 2);
  } else if (base == 0) {
    if (digits.starts_with('0') && digits.find_first_not_of("0_") != not_found) return {};
    base = 10;
  }
  if (base < 2 || base > 36 || digits.starts_with('-')) return {};
  if (digits.starts_with('_') || digits.ends_with('_') || digits.find("__") != not_found) return {};
  std::erase(digits, '_');
  if (negative) digits.insert(digits.begin(), '-');

  int64_t value = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, static_cast<int>(base));
  if (error == std::errc::invalid_argument || end != digits.data() + digits.size()) return {};
  if (error != std::errc()) fail_overflow();
  return value;
}

std::optional<double> parse_float(std::string_view text) {
  auto [negative, digits] = read_numeral(text);
  if (digits.starts_with('-') || digits.ends_with(')')) return {};
  for (size_t i = 0; i < digits.size(); ++i) {
    if (digits[i] == '_' && (i == 0 || !is_digit(digits[i - 1]) || !is_digit(digits[i + 1]))) return {};
  }
  std::erase(digits, '_');

  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc::invalid_argument || end != digits.data() + digits.size()) return {};
  if (error != std::errc())
    fail("`{}` is beyond the range of a float, which is not supported", excerpt(text));
  return negative ? -value : value;
}

}  // namespace wootz::jinja
