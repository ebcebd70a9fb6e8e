#pragma once

#include "compiler/ops/builder.hpp"

// Exact functions of integers, and of the bits of floats. Two operands have one dtype.

namespace wootz::ops {

// A count that is negative, or beyond the width, shifts everything out.
Value shift_left(Value x, Value count);
Value shift_right(Value x, Value count);
// Wraps as a product does. A negative exponent gives the truncated quotient, and 0 for a base of 0.
Value integer_power(Value base, Value exponent);
Value gcd(Value a, Value b);

// Also of zeros and NaN.
Value sign_bit(Value x);
// The neighbour of `x` on the side of `target`.
Value next_after(Value x, Value target);

// x = fraction * 2^exponent, with 1/2 <= |fraction| < 1. Zeros, infinities and NaN are their own fraction.
struct FloatParts {
  Value fraction;
  Value exponent;  // int32
};
FloatParts frexp(Value x);
// The reverse, with an exponent of any integer dtype.
Value ldexp(Value x, Value exponent);

}  // namespace wootz::ops
