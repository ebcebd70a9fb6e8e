#pragma once

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// Exact functions of integers, and of the bits of floats. Two operands have one dtype.
namespace wootz::ops {
namespace detail {

inline Value integer_like(Value x, int64_t value) { return x.builder().fill_integer(x.type(), value); }
inline Value has_bit(Value x, int bit) {
  return convert(x & integer_like(x, int64_t{1} << bit), DType::boolean);
}

// By squaring, for the lowest `bits` bits of the exponent.
inline Value power_by_bits(Value base, Value exponent, int bits) {
  Value power = like(base, 1);
  for (int bit = 0; bit < bits; ++bit) {
    power = select(has_bit(exponent, bit), power * base, power);
    base = base * base;
  }
  return power;
}

inline Value any_nonzero(Value x) { return reduce_all(ScalarOp::max, convert(x, DType::boolean)); }

// A float as the signed integer of its width.
inline Value bits_of(Value x) {
  const DType wide = x.dtype() == DType::f64 ? DType::i64 : DType::i32;
  return reinterpret(x, {is_half(x.dtype()) ? DType::i16 : wide, x.shape()});
}

}  // namespace detail

// A count that is negative, or beyond the width, shifts everything out.
inline Value shift_left(Value x, Value count) {
  require(is_integer(x.dtype()), "only integers can be shifted, not {}", x.dtype());
  return x * select((count < 0) | (count > 63), 0, detail::power_by_bits(like(count, 2), count, 6));
}

inline Value shift_right(Value x, Value count) {
  require(is_integer(x.dtype()), "only integers can be shifted, not {}", x.dtype());
  const Value wide = convert(x, DType::i64);
  count = convert(count, DType::i64);
  const Value all_out = (count < 0) | (count > 62);
  const Value divisor = select(all_out, 1, detail::power_by_bits(like(count, 2), count, 6));
  const Value shifted = (wide & -divisor) / divisor;  // Without the low bits, the division is exact.
  return convert(select(all_out, -convert(wide < 0, DType::i64), shifted), x.dtype());
}

// Wraps as a product does. A negative exponent gives the truncated quotient, and 0 for a base of 0.
inline Value integer_power(Value base, Value exponent) {
  const int width = 8 * static_cast<int>(byte_size(base.dtype()));
  if (base.dtype() == DType::u8) return detail::power_by_bits(base, exponent, width);
  return select((exponent < 0) & ~equals(abs(base), 1), 0, detail::power_by_bits(base, exponent, width - 1));
}

// Euclid's algorithm, for as long as any element needs it.
inline Value gcd(Value a, Value b) {
  const Values pair = broadcast_together({abs(a), abs(b)});
  const auto step = [](Builder& /*body*/, const Values& carried, const Values& /*captured*/) {
    const Value done = equals(carried[0], 0);
    const Value rest = pointwise(ScalarOp::fmod, {carried[1], select(done, 1, carried[0])});
    return Iteration{{rest, select(done, carried[1], carried[0])}, detail::any_nonzero(rest)};
  };
  return loop(detail::any_nonzero(pair[0]), pair, {}, step)[1];
}

// Also of zeros and NaN.
inline Value sign_bit(Value x) { return (is_float(x.dtype()) ? detail::bits_of(x) : x) < 0; }

// The neighbour of `x` on the side of `target`.
inline Value next_after(Value x, Value target) {
  // Floats of one sign are in the order of their bits. A zero steps outwards, on the side of the target.
  const Value start = select(equals(x, 0), select(target < 0, -0.0, like(x, 0)), x);
  const Value inwards = select(x < 0, x < target, (x > 0) & (target < x));
  const Value bits = detail::bits_of(start);
  const Value neighbour = reinterpret(select(inwards, bits - 1, bits + 1), start.type());
  return select(is_nan(x) | is_nan(target), NAN, select(equals(x, target), target, neighbour));
}

// x = fraction * 2^exponent, with 1/2 <= |fraction| < 1. Zeros, infinities and NaN are their own fraction.
struct FloatParts {
  Value fraction;
  Value exponent;  // int32
};

inline FloatParts frexp(Value x) {
  const Value wide = convert(x, DType::f64);
  const Value subnormal = abs(wide) < 0x1p-1022;
  const Value bits = detail::bits_of(select(subnormal, wide * 0x1p64, wide));
  const Value unit = detail::integer_like(bits, int64_t{1} << 52);
  const Value field = bits & (unit * 0x7ff);
  const Value fraction = reinterpret(bits - field + unit * 1022, wide.type());
  const Value exponent = field / unit - select(subnormal, 1022 + 64, like(bits, 1022));
  const Value ordinary = (abs(wide) > 0) & (abs(wide) < INFINITY);
  return {select(ordinary, convert(fraction, x.dtype()), x),
          convert(select(ordinary, exponent, 0), DType::i32)};
}

// The reverse, with an exponent of any integer dtype.
// In three factors, since the whole power may overflow where the product does not.
inline Value ldexp(Value x, Value exponent) {
  const Value whole = clamp(convert(exponent, DType::f64), -2200, 2200);
  const Value last = clamp(whole, -1022, 1023);
  const Value middle = clamp(whole - last, -1022, 1023);
  Value product = convert(x, DType::f64);
  for (const Value part : {whole - last - middle, middle, last}) product = product * pow(like(part, 2), part);
  return convert(product, x.dtype());
}

// As in C++, narrow integers multiply as int32.
inline Value lcm(Value a, Value b) {
  const DType wide = std::max(a.dtype(), DType::i32);
  const Value common = gcd(a, b);
  return abs(convert(a, wide) / convert(select(equals(common, 0), 1, common), wide) * convert(b, wide));
}

// The magnitude of the first, with the sign bit of the second.
inline Value copy_sign(Value x, Value sign) {
  const Value magnitude = abs(x);
  return select(sign_bit(sign), -magnitude, magnitude);
}

}  // namespace wootz::ops
