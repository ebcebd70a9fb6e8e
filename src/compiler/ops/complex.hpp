#pragma once

#include <functional>

#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

// A graph has no complex tensors, so they are pairs of real ones of one type.
struct Complex {
  Value real;
  Value imag;
};

inline Complex with_no_imaginary_part(Value x) { return {x, like(x, 0)}; }
inline Complex from_polar(Value magnitude, Value angle) {
  return {magnitude * cos(angle), magnitude * sin(angle)};
}
inline Value magnitude_of(Complex z) { return hypot(z.real, z.imag); }
inline Value phase_of(Complex z) { return atan2(z.imag, z.real); }

inline Complex conjugate(Complex z) { return {z.real, -z.imag}; }
inline Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imag + b.imag}; }
inline Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imag - b.imag}; }

// Extends a product of real tensors, such as a matmul, to complex ones.
inline Complex complex_product(Complex a, Complex b, const auto& times) {
  return {times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real)};
}
inline Complex operator*(Complex a, Complex b) { return complex_product(a, b, std::multiplies<Value>()); }
inline Complex operator*(Complex z, Value x) { return {z.real * x, z.imag * x}; }
inline Complex operator/(Complex z, Value x) { return {z.real / x, z.imag / x}; }

inline Complex select(Value condition, Complex a, Complex b) {
  return {select(condition, a.real, b.real), select(condition, a.imag, b.imag)};
}

// By Smith's method: the divisor is first divided by its larger part, so that no square overflows.
inline Complex operator/(Complex a, Complex b) {
  const Value is_flat = abs(b.imag) <= abs(b.real);
  const Complex unit = {select(is_flat, 1, b.real / b.imag), select(is_flat, b.imag / b.real, 1)};
  const Complex quotient = a * conjugate(unit) / (b.real * unit.real + b.imag * unit.imag);
  return select(equals(b.real, 0) & equals(b.imag, 0), a / abs(b.real), quotient);
}

// A real argument has a real result, even an infinite one.
inline Complex complex_exp(Complex z) {
  const Complex power = from_polar(exp(z.real), z.imag);
  return {power.real, select(equals(z.imag, 0), z.imag, power.imag)};
}

inline Complex complex_log(Complex z) { return {log(magnitude_of(z)), phase_of(z)}; }

// The larger part comes from a sum of positive terms, and the other from that.
inline Complex complex_sqrt(Complex z) {
  const Value larger = sqrt(0.5 * magnitude_of(z) + 0.5 * abs(z.real));
  const Value smaller = select(equals(larger, 0), z.imag, z.imag / (2 * larger));
  const Value signed_larger = select(detail::is_negative_or_minus_zero(z.imag), -larger, larger);
  return select(z.real < 0, Complex{abs(smaller), signed_larger}, Complex{larger, smaller});
}

inline Complex complex_power(Complex z, double exponent) {
  if (exponent == 2) return z * z;
  if (exponent == 0.5) return complex_sqrt(z);
  return from_polar(pow(magnitude_of(z), like(z.real, exponent)), phase_of(z) * exponent);
}

// The parts along a new last axis.
inline Value side_by_side(Complex z) {
  return concat({unsqueeze(z.real, z.real.rank()), unsqueeze(z.imag, z.imag.rank())}, -1);
}

}  // namespace wootz::ops
