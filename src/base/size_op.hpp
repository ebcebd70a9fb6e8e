#pragma once

#include <cstdint>

namespace wootz {

// The arithmetic of sizes, shared by the compiler's algebra and the runtime's size table. Each operation
// gives exactly what Python gives: division and remainder round down, and comparisons give 0 or 1. Packages
// store these numbers.
enum class SizeOp : uint8_t {
  add,
  multiply,
  floor_divide,
  remainder,
  min,
  max,
  equal,
  less,
  power,
  // From integers to a float. A float is held as its ordinal.
  to_float,
  true_divide,
  // From floats to a float. The digits of round_digits are an integer.
  float_add,
  float_multiply,
  float_divide,
  float_remainder,
  float_power,
  sqrt,
  log2,
  round_digits,
  // From a float to an integer.
  floor,
  ceil,
  trunc,
  round,
};

constexpr bool is_size_op(SizeOp op) { return op <= SizeOp::round; }
constexpr bool involves_floats(SizeOp op) { return op >= SizeOp::to_float; }
constexpr bool gives_float(SizeOp op) { return involves_floats(op) && op < SizeOp::floor; }

// A float's place among all floats: the bits of its magnitude, with its sign. Ordinals negate and compare as
// their floats do, so min, max, equal, less and ranges serve both kinds of number.
int64_t to_ordinal(double value);
double from_ordinal(int64_t ordinal);

// An operation with one operand ignores `b`. Throws Error on overflow, on division by zero, and for a float
// that is not finite.
int64_t apply(SizeOp op, int64_t a, int64_t b);
// For an operation that involves floats, the result before it is checked, which may be infinite or NaN.
double apply_unchecked(SizeOp op, int64_t a, int64_t b);

}  // namespace wootz
