#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"

// Elementwise arithmetic and tests beyond the primitives. Two operands have one dtype. Each step rounds to
// it, so a front end widens 16-bit floats first where its framework does.
namespace wootz::ops {

inline Value reciprocal(Value x) { return 1 / x; }
inline Value square(Value x) { return x * x; }
inline Value fractional_part(Value x) { return x - trunc(x); }

// With floor, ceil, round or trunc, which leave an integer as it is.
template <ScalarOp op>
Value rounded(Value x) {
  return is_float(x.dtype()) ? pointwise(op, {x}) : x;
}

// To a multiple of 10^-decimals, and halves to the even one.
inline Value round_to_decimals(Value x, int64_t decimals) {
  if (decimals == 0) return rounded<ScalarOp::round>(x);
  require(is_float(x.dtype()), "`decimals` needs floating-point input, not {}", x.dtype());
  const double scale = std::pow(10, std::abs(static_cast<double>(decimals)));
  return decimals > 0 ? round(x * scale) / scale : round(x / scale) * scale;
}

// -1, 0 or 1, and 0 for NaN.
inline Value sign(Value x) {
  if (x.dtype() == DType::boolean) return x;
  const auto below = [&](Value a, Value b) { return convert(a < b, x.dtype()); };
  return below(like(x, 0), x) - below(x, like(x, 0));
}

// 0 below zero, and 1 above it.
inline Value heaviside(Value x, Value at_zero) {
  return select(equals(x, 0), at_zero, convert(x > 0, x.dtype()));
}

// The min or max, where a NaN loses unless both are.
template <ScalarOp op>
Value extreme_number(Value a, Value b) {
  return select(is_nan(a), b, select(is_nan(b), a, pointwise(op, {a, b})));
}

// A power, by repeated squaring.
inline Value multiplied_out(Value base, uint64_t exponent) {
  if (exponent <= 1) return exponent == 0 ? like(base, 1) : base;
  const Value even = square(multiplied_out(base, exponent / 2));
  return exponent % 2 == 0 ? even : even * base;
}

// A power of a float that needs no pow(), if the exponent has one. These are PyTorch's choices, and differ
// from pow() at -0 and -inf.
inline OptionalValue simple_power(Value base, double exponent) {
  if (exponent == 0.5) return sqrt(base);
  if (exponent == -0.5) return rsqrt(base);
  if (exponent != std::trunc(exponent) || exponent < -2 || exponent > 4) return std::nullopt;
  const Value product = multiplied_out(base, static_cast<uint64_t>(std::abs(exponent)));
  return exponent < 0 ? reciprocal(product) : product;
}

// start + weight * (end - start), from the nearer end, so that both ends are exact.
inline Value lerp(Value start, Value end, Value weight) {
  const Value near_start = abs(weight) < 0.5;
  const Value span = end - start;
  return select(near_start, start + weight * span, end + (weight + -1) * span);
}

inline Value is_finite(Value x) { return abs(x) < INFINITY; }

// With these numbers in place of NaN and the two infinities.
inline Value replace_non_finite(Value x, double nan, double highest, double lowest) {
  const Value y = select(equals(x, INFINITY), highest, select(is_nan(x), nan, x));
  return select(equals(x, -INFINITY), lowest, y);
}

struct Tolerance {
  double relative = 1e-5;  // To the second operand.
  double absolute = 1e-8;
  bool nans_are_equal = false;
};

inline Value is_close(Value a, Value b, const Tolerance& tolerance) {
  const Value same = tolerance.nans_are_equal ? equals(a, b) | (is_nan(a) & is_nan(b)) : equals(a, b);
  if (tolerance.relative == 0 && tolerance.absolute == 0) return same;
  const DType dtype = is_float(a.dtype()) ? a.dtype() : DType::f32;
  const Value reference = convert(b, dtype);
  const Value allowed = abs(convert(widen(reference) * tolerance.relative, dtype)) + tolerance.absolute;
  const Value error = abs(convert(a, dtype) - reference);
  return same | (is_finite(error) & (error <= allowed));
}

}  // namespace wootz::ops
