#pragma once

#include "compiler/ops/bits.hpp"

// Floats of 8 bits or fewer, which are held in a wider dtype.
namespace wootz::ops {

struct Minifloat {
  // What a number beyond the largest becomes, unless it saturates.
  enum class Overflow : uint8_t { largest, nan, infinity };

  int fraction_bits = 0;
  int lowest_exponent = 0;  // Of a normal number.
  double largest = 0;
  Overflow overflow = Overflow::largest;
  bool has_negative_zero = true;
};

// The greatest power of two that is at most |x|, and 0 for a subnormal number. `x` is float32 or float64.
inline Value binade(Value x) {
  const Value bits = detail::bits_of(x);
  const int64_t exponent = x.dtype() == DType::f64 ? int64_t{0x7ff} << 52 : int64_t{0xff} << 23;
  return reinterpret(bits & detail::integer_like(bits, exponent), x.type());
}

// The nearest value of the format, with ties to even, in the dtype of `x`, which is float32 or float64.
inline Value round_to(const Minifloat& format, Value x, bool saturates) {
  using Overflow = Minifloat::Overflow;
  const double limit = format.largest;
  const Value bounded = clamp(x, -2 * limit, 2 * limit);
  const Value step = maximum(binade(bounded), like(x, std::ldexp(1, format.lowest_exponent))) *
                     std::ldexp(1, -format.fraction_bits);
  Value nearest = round(bounded / step) * step;
  if (!format.has_negative_zero) nearest = nearest + 0;
  if (saturates || format.overflow == Overflow::largest) return clamp(nearest, -limit, limit);
  return select(abs(nearest) > limit, nearest * (format.overflow == Overflow::nan ? NAN : INFINITY), nearest);
}

}  // namespace wootz::ops
