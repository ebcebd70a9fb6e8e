#include "compiler/ir/size_number.hpp"

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "base/error.hpp"

namespace wootz::ir {
namespace {

Number on_sizes(SizeOp op, const Size& a, const Size& b = 0) { return {apply(op, a, b), gives_float(op)}; }

Size ordinal_of(const Number& x) { return x.is_float ? x.size : apply(SizeOp::to_float, x.size, 0); }

Number on_floats(SizeOp op, const Number& a, const Number& b) {
  return on_sizes(op, ordinal_of(a), ordinal_of(b));
}

// Not the floor of the quotient: 1 // 0.1 is 9.
Number floor_divide_floats(const Number& a, const Number& b) {
  const Number multiple = apply(SizeOp::add, a, -apply(SizeOp::remainder, a, b));
  return apply(SizeOp::to_float, apply(SizeOp::round, apply(SizeOp::true_divide, multiple, b)));
}

template <class T>
std::optional<T> whole_text_as(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

int64_t saturated(SizeOp op, double bound) {
  if (gives_float(op)) return Number::of(bound).size.value();
  if (std::abs(bound) >= 0x1p63) return bound < 0 ? INT64_MIN : INT64_MAX;
  return static_cast<int64_t>(bound);
}

}  // namespace

Number Number::of(double value) {
  require(!std::isnan(value), "NaN is not a number that a size can use");
  return {to_ordinal(std::clamp(value, -DBL_MAX, DBL_MAX)), true};
}

const Size& Number::integer() const {
  require(!is_float, "a float stands where an integer is needed; round it");
  return size;
}

Number parse_number(std::string_view text) {
  if (text.find_first_of(".e") != text.npos) {
    if (const std::optional<double> value = whole_text_as<double>(text)) return Number::of(*value);
  } else if (const std::optional<int64_t> value = whole_text_as<int64_t>(text)) {
    return {*value};
  }
  fail("{} is not a number that a size can use", escaped(text));
}

Number operator-(const Number& x) { return {-x.size, x.is_float}; }

Number apply(SizeOp op, const Number& a, const Number& b) {
  using enum SizeOp;
  const bool on_integers = !a.is_float && !b.is_float;
  if (on_integers && op <= true_divide && (op != power || b.size.range().max >= 0))
    return on_sizes(op, a.size, b.size);
  switch (op) {
    case add:
    case float_add: return on_floats(float_add, a, b);
    case multiply:
    case float_multiply: return on_floats(float_multiply, a, b);
    case true_divide:
    case float_divide: return on_floats(float_divide, a, b);
    case remainder:
    case float_remainder: return on_floats(float_remainder, a, b);
    case power:
    case float_power: return on_floats(float_power, a, b);
    case floor_divide: return floor_divide_floats(a, b);
    case min:
    case max: return {on_floats(op, a, b).size, true};
    case equal:
    case less: return on_floats(op, a, b);
    case to_float: return a;
    case sqrt:
    case log2: return on_sizes(op, ordinal_of(a));
    case round_digits: return on_sizes(op, ordinal_of(a), b.integer());
    case floor:
    case ceil:
    case trunc:
    case round: return a.is_float ? on_sizes(op, a.size) : a;
  }
  unreachable();
}

bool is_float(const Size& size) {
  if (size.is_static()) return false;
  const Factor& factor = *size.terms()[0].factors[0];
  if (factor.op != SizeOp::min && factor.op != SizeOp::max) return gives_float(factor.op);
  return is_float(factor.a.is_static() ? factor.b : factor.a);
}

// Rounding never reverses an order, so a function that is monotonic in each operand has its extremes at the
// corners.
Range float_range(SizeOp op, Range a, Range b) {
  const Range any{saturated(op, -HUGE_VAL), saturated(op, HUGE_VAL)};
  switch (op) {
    case SizeOp::true_divide:
    case SizeOp::float_divide:
      if (b.min < 0 && b.max >= 0) return any;
      if (b.min == 0) b.min = 1;  // Zero is an error.
      break;
    case SizeOp::float_remainder: return b.min >= 0 ? Range{0, b.max} : any;
    case SizeOp::round_digits:
      if (b.min != b.max) return any;
      break;
    case SizeOp::float_power:
      if (a.min < 0) return any;
      break;
    case SizeOp::sqrt: a.min = std::max<int64_t>(a.min, 0); break;
    case SizeOp::log2: a.min = std::max<int64_t>(a.min, 1); break;
    default: break;
  }
  Range range{INT64_MAX, INT64_MIN};
  for (const int64_t x : {a.min, a.max}) {
    for (const int64_t y : {b.min, b.max}) {
      const double corner = apply_unchecked(op, x, y);
      if (std::isnan(corner)) return any;
      range = {std::min(range.min, saturated(op, corner)), std::max(range.max, saturated(op, corner))};
    }
  }
  // The C library that runs these may differ from this one in the last bit.
  if (op == SizeOp::float_power || op == SizeOp::log2) {
    if (range.min != 0) range.min = std::max(range.min - 1, any.min);
    range.max = std::min(range.max + 1, any.max);
  }
  return range;
}

}  // namespace wootz::ir
