#include "compiler/ops/elementary.hpp"

#include <numbers>

#include "compiler/ops/formula.hpp"

namespace wootz::ops {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

// From here on, x * x + 1 rounds to x * x.
constexpr double large = 0x1p28;

// Taylor's series, which converges quickly once the angle is within pi / 8 of zero.
Value atan_up_to_one(Value x) {
  const Value turned = x > std::numbers::sqrt2 - 1;
  const Value t = select(turned, (x - 1) / (x + 1), x);
  std::vector<double> series(x.dtype() == DType::f64 ? 20 : 8);
  for (int k = 0; k < std::ssize(series); ++k) series[k] = (k % 2 == 0 ? -1.0 : 1.0) / (2 * k + 3);
  const Value square = t * t;
  const Value angle = t + t * square * polynomial(square, series);
  return select(turned, angle + pi / 4, angle);
}

// The angle of the point (x, y), of which neither is negative.
Value first_quadrant(Value y, Value x) {
  const Value slope = select(equals(x, y), 1, minimum(x, y) / maximum(x, y));  // Also of two infinities.
  const Value angle = atan_up_to_one(slope);
  return select(x < y, pi / 2 - angle, angle);
}

Value is_negative_or_minus_zero(Value x) { return minimum(x, 1 / x) < 0; }
Value other_leg(Value x) { return sqrt((1 - x) * (1 + x)); }

// exp(x) / 2, which is finite for a little longer than exp(x).
Value half_exp(Value x) {
  const Value root = exp(x * 0.5);
  return root * 0.5 * root;
}

// Not above zero, and zero between equal infinities.
Value negative_distance(Value a, Value b) { return select(equals(a, b), 0, -abs(a - b)); }

}  // namespace

Value atan(Value x) { return odd_extension(x, first_quadrant(abs(x), like(x, 1))); }

Value atan2(Value y, Value x) {
  const Value acute = select(equals(x, 0) & equals(y, 0), 0, first_quadrant(abs(y), abs(x)));
  const Value angle = select(is_negative_or_minus_zero(x), pi - acute, acute);
  return select(is_negative_or_minus_zero(y), -angle, angle);
}

Value asin(Value x) { return odd_extension(x, first_quadrant(abs(x), other_leg(x))); }

Value acos(Value x) {
  const Value acute = first_quadrant(other_leg(x), abs(x));
  return select(x < 0, pi - acute, acute);
}

Value sinh(Value x) {
  const Value a = abs(x);
  const Value e = expm1(a);
  return odd_extension(x, select(a < 80, (e + e / (e + 1)) * 0.5, half_exp(a)));
}

Value cosh(Value x) {
  const Value a = abs(x);
  const Value e = exp(a);
  return select(a < 80, e * 0.5 + 0.5 / e, half_exp(a));
}

Value asinh(Value x) {
  const Value a = abs(x);
  const Value square = a * a;
  return odd_extension(x, select(a < large, log1p(a + square / (1 + sqrt(1 + square))), log(a) + ln2));
}

Value acosh(Value x) {
  const Value excess = x - 1;
  return select(x < large, log1p(excess + sqrt(excess) * sqrt(x + 1)), log(x) + ln2);
}

Value atanh(Value x) {
  const Value a = abs(x);
  return odd_extension(x, log1p((a + a) / (1 - a)) * 0.5);
}

Value hypot(Value a, Value b) {
  const Value longer = maximum(abs(a), abs(b));
  const Value ratio = select(equals(longer, 0), 0, minimum(abs(a), abs(b)) / longer);
  return select(is_infinite(a) | is_infinite(b), INFINITY, longer * sqrt(1 + ratio * ratio));
}

Value log_add_exp(Value a, Value b) { return maximum(a, b) + log1p(exp(negative_distance(a, b))); }

Value log_add_exp2(Value a, Value b) {
  return maximum(a, b) + log1p(pow(like(a, 2), negative_distance(a, b))) / ln2;
}

}  // namespace wootz::ops
