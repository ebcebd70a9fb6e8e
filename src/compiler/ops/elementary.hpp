#pragma once

#include <cmath>
#include <numbers>

#include "compiler/ops/formula.hpp"

// Elementary functions of float32 and float64, composed of primitives. Special cases are those of C, and
// docs/reference/accuracy.md has the error bounds.
namespace wootz::ops {
namespace detail {

// From here on, x * x + 1 rounds to x * x.
inline constexpr double large = 0x1p28;

// Taylor's series, which converges quickly once the angle is within pi / 8 of zero.
inline Value atan_up_to_one(Value x) {
  const Value turned = x > std::numbers::sqrt2 - 1;
  const Value t = select(turned, (x - 1) / (x + 1), x);
  std::vector<double> series(x.dtype() == DType::f64 ? 20 : 8);
  for (int k = 0; k < std::ssize(series); ++k) series[k] = (k % 2 == 0 ? -1.0 : 1.0) / (2 * k + 3);
  const Value square = t * t;
  const Value angle = t + t * square * polynomial(square, series);
  return select(turned, angle + pi / 4, angle);
}

// The angle of the point (x, y), of which neither is negative.
inline Value first_quadrant(Value y, Value x) {
  const Value slope = select(equals(x, y), 1, minimum(x, y) / maximum(x, y));  // Also of two infinities.
  const Value angle = atan_up_to_one(slope);
  return select(x < y, pi / 2 - angle, angle);
}

inline Value is_negative_or_minus_zero(Value x) { return minimum(x, 1 / x) < 0; }
inline Value other_leg(Value x) { return sqrt((1 - x) * (1 + x)); }

// exp(x) / 2, which is finite for a little longer than exp(x).
inline Value half_exp(Value x) {
  const Value root = exp(x * 0.5);
  return root * 0.5 * root;
}

// Not above zero, and zero between equal infinities.
inline Value negative_distance(Value a, Value b) { return select(equals(a, b), 0, -abs(a - b)); }

}  // namespace detail

inline Value atan(Value x) { return odd_extension(x, detail::first_quadrant(abs(x), like(x, 1))); }

inline Value atan2(Value y, Value x) {
  const Value acute = select(equals(x, 0) & equals(y, 0), 0, detail::first_quadrant(abs(y), abs(x)));
  const Value angle = select(detail::is_negative_or_minus_zero(x), pi - acute, acute);
  return select(detail::is_negative_or_minus_zero(y), -angle, angle);
}

inline Value asin(Value x) { return odd_extension(x, detail::first_quadrant(abs(x), detail::other_leg(x))); }

inline Value acos(Value x) {
  const Value acute = detail::first_quadrant(detail::other_leg(x), abs(x));
  return select(x < 0, pi - acute, acute);
}

inline Value sinh(Value x) {
  const Value a = abs(x);
  const Value e = expm1(a);
  return odd_extension(x, select(a < 80, (e + e / (e + 1)) * 0.5, detail::half_exp(a)));
}

inline Value cosh(Value x) {
  const Value a = abs(x);
  const Value e = exp(a);
  return select(a < 80, e * 0.5 + 0.5 / e, detail::half_exp(a));
}

inline Value asinh(Value x) {
  const Value a = abs(x);
  const Value square = a * a;
  return odd_extension(x,
                       select(a < detail::large, log1p(a + square / (1 + sqrt(1 + square))), log(a) + ln2));
}

inline Value acosh(Value x) {
  const Value excess = x - 1;
  return select(x < detail::large, log1p(excess + sqrt(excess) * sqrt(x + 1)), log(x) + ln2);
}

inline Value atanh(Value x) {
  const Value a = abs(x);
  return odd_extension(x, log1p((a + a) / (1 - a)) * 0.5);
}

inline Value hypot(Value a, Value b) { return pointwise(ScalarOp::hypot, {a, b}); }

// log(exp(a) + exp(b)), and the same in base 2.
inline Value log_add_exp(Value a, Value b) {
  return maximum(a, b) + log1p(exp(detail::negative_distance(a, b)));
}

inline Value log_add_exp2(Value a, Value b) {
  return maximum(a, b) + log1p(exp2(detail::negative_distance(a, b))) / ln2;
}

inline Value log2(Value x) { return log(x) / ln2; }
inline Value log10(Value x) { return log(x) / std::numbers::ln10; }
inline Value tan(Value x) { return sin(x) / cos(x); }
inline Value radians(Value x) { return x * (pi / 180); }
inline Value degrees(Value x) { return x * (180 / pi); }

// Of a real number in the complex plane.
inline Value angle(Value x) {
  return select(is_nan(x), x, select(detail::is_negative_or_minus_zero(x), pi, like(x, 0)));
}

// -x * log(x)
inline Value entropy(Value x) { return select(x < 0, -INFINITY, select(equals(x, 0), 0, -x * log(x))); }

// x * logarithm(y), but zero where x is, even if the logarithm is infinite or has no value.
template <Value (*logarithm)(Value)>
Value weighted_log(Value x, Value y) {
  return select(equals(x, 0) & ~is_nan(y), 0, x * logarithm(y));
}

// The inverse of the sigmoid.
inline Value logit(Value p) { return log(p / (1 - p)); }

}  // namespace wootz::ops
