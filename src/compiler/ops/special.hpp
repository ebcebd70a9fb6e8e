#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/special_coefficients.hpp"

// Special functions of float64, composed of primitives. Each takes the dtype that its result will be rounded
// to, and sums fewer terms for a narrower one. docs/reference/accuracy.md has the error bounds.
namespace wootz::ops {
namespace detail {

inline constexpr double half_root_pi = 0.5 / std::numbers::inv_sqrtpi;
// B(2), B(4)...
inline constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                         5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// Estrin's scheme: both halves of a polynomial are summed apart, so that neither waits for the other.
// `powers` holds x, x^2, x^4... as far as they have been needed.
inline Value sum_by_halves(std::vector<Value>& powers, std::span<const double> coefficients) {
  if (coefficients.size() <= 3) return polynomial(powers[0], coefficients);
  const size_t level = std::bit_width(coefficients.size() - 1) - 1;
  while (powers.size() <= level) powers.push_back(powers.back() * powers.back());
  const size_t half = size_t{1} << level;
  const Value upper = sum_by_halves(powers, coefficients.subspan(half)) * powers[level];
  return sum_by_halves(powers, coefficients.first(half)) + upper;
}

inline Value split_polynomial(Value x, std::span<const double> coefficients) {
  std::vector<Value> powers = {x};
  return sum_by_halves(powers, coefficients);
}

inline Value fitted(Value x, DType result, std::span<const double> for_f32, std::span<const double> for_f64) {
  return split_polynomial(x, result == DType::f64 ? for_f64 : for_f32);
}

// exp(sign * x * x). The leading bits have an exact square, so that exp has no rounding error to magnify.
inline Value exp_of_square(Value x, double sign, DType result) {
  if (result != DType::f64) return exp(x * sign * x);
  x = clamp(x, -30, 30);
  const Value head = round(x * 0x1p20) * 0x1p-20;
  const Value rest = (x - head) * (x + head) * sign;
  return exp(head * head * sign) * polynomial(rest, std::array{1.0, 1.0, 1.0 / 2, 1.0 / 6});
}

inline Value erfcx_of_nonnegative(Value x, DType result) {
  const Value finite = minimum(x, like(x, 0x1p100));
  const Value s = finite / (finite + 4);
  const Value excess = s * fitted(2 * s - 1, result, coefficients::erfcx_f32, coefficients::erfcx_f64);
  return (excess + 1) * 0.5 / (x + 0.5);
}

// The x with erf(x) = y and erfc(|x|) = rest, from whichever is smaller. The fit has half of float64's bits,
// and one of Newton's steps gives the others.
inline Value inverse_error(Value y, Value rest, DType result) {
  const Value root = sqrt(8 - log(rest * (2 - rest)));
  const Value ratio = split_polynomial(6.25 / root - 1.25, coefficients::erfinv_f32) * root;
  Value x = y * select(equals(rest, 0), INFINITY, ratio);
  if (result != DType::f64) return x;
  x = abs(x);
  const Value square = x * x;
  std::vector<double> series;  // Taylor's for erf, after its first term.
  for (int k = 1; k < 12; ++k) series.push_back((k % 2 == 0 ? 1 : -1) / (std::tgamma(k + 1) * (2 * k + 1)));
  const Value root_of_slope = exp(square * 0.5);  // Its square may overflow.
  const Value excess = (x - abs(y) * half_root_pi) + x * square * split_polynomial(square, series);
  const Value centre = x - excess * root_of_slope * root_of_slope;
  const Value tail =
      x + (erfcx_of_nonnegative(x, result) - rest * root_of_slope * root_of_slope) * half_root_pi;
  return odd_extension(y, select(rest > 0.5, centre, select(equals(rest, 0), x, tail)));
}

// sin(pi * r) / pi, for r from -1/2 to 1/2.
inline Value sine_over_pi(Value r, DType result) {
  const Value square = r * r;
  return r + r * square * fitted(square, result, coefficients::sinc_f32, coefficients::sinc_f64);
}

// From -1/2 on. Below 17/2 it takes whole steps from a fit around 2, and so is exact at 1 and 2. Above, it is
// Stirling's series. One logarithm serves both.
inline Value lgamma_of_unreflected(Value x, DType result) {
  const Value whole = round(x);
  const Value z = x - whole;
  Value up = select(whole > 2, z + 2, 1);
  for (int k = 3; k < 8; ++k) up = select(whole > k, up * (z + k), up);
  const Value down = select(whole < 1, abs(x) * (x + 1), x);
  const Value is_small = x < 8.5;
  const Value logarithm = log(select(is_small, select(whole < 2, down, up), x));
  const Value near_two = z * fitted(z, result, coefficients::lgamma_f32, coefficients::lgamma_f64);

  std::vector<double> series(bernoulli.begin(),
                             result == DType::f64 ? bernoulli.end() : bernoulli.begin() + 4);
  for (int k = 1; k <= std::ssize(series); ++k) series[k - 1] /= 2 * k * (2 * k - 1);
  const Value inverse = 1 / x;
  const Value correction = polynomial(inverse * inverse, series) * inverse + (std::log(2 * pi) - 1) / 2;
  const Value large = (x - 0.5) * (logarithm - 1) + correction;
  return select(is_small, near_two + select(whole < 2, 0 - logarithm, logarithm), large);
}

}  // namespace detail

inline Value erfc(Value x, DType result) {
  const Value tail = detail::erfcx_of_nonnegative(abs(x), result) * detail::exp_of_square(x, -1, result);
  return select(x < 0, 2 - tail, tail);
}

// exp(x * x) * erfc(x)
inline Value erfcx(Value x, DType result) {
  const Value of_magnitude = detail::erfcx_of_nonnegative(abs(x), result);
  return select(x < 0, 2 * detail::exp_of_square(x, 1, result) - of_magnitude, of_magnitude);
}

// A float32 cannot come close enough to 1 to need the far tail.
inline Value erfinv(Value x, DType result) {
  if (result == DType::f64) return detail::inverse_error(x, 1 - abs(x), result);
  const Value gap = 1 - x * x;
  const Value ratio = detail::split_polynomial(log(gap) * -0.125 - 1, coefficients::central_erfinv_f32);
  return x * select(equals(gap, 0), INFINITY, ratio);
}

// The logarithm and the inverse of the standard normal distribution function.
inline Value log_normal_cdf(Value x, DType result) {
  const Value scaled_tail = detail::erfcx_of_nonnegative(abs(x) / sqrt2, result) * 0.5;
  return select(x < 0, log(scaled_tail) - x * 0.5 * x, log1p(-scaled_tail * exp(x * -0.5 * x)));
}

inline Value normal_quantile(Value p, DType result) {
  return sqrt2 * detail::inverse_error(2 * p - 1, 2 * minimum(p, 1 - p), result);
}

// log |gamma(x)|, and its derivative.
inline Value lgamma(Value x, DType result) {
  const Value reflects = x < -0.5;
  const Value direct = detail::lgamma_of_unreflected(select(reflects, -x, x), result);
  const Value reflected = -log(abs(x * detail::sine_over_pi(x - round(x), result))) - direct;
  const Value pole = is_infinite(x) | (reflects & equals(x, round(x)));
  return select(pole, INFINITY, select(reflects, reflected, direct));
}

inline Value digamma(Value x, DType /*result*/) {
  constexpr int steps = 10;  // To where the asymptotic series is good.
  const Value reflects = x < -0.5;
  const Value a = select(reflects, 1 - x, x);
  std::array series = detail::bernoulli;
  for (int k = 1; k <= std::ssize(series); ++k) series[k - 1] /= 2 * k;
  const Value far = a + steps;
  const Value inverse_square = 1 / (far * far);
  Value climb = 0.5 / far + inverse_square * polynomial(inverse_square, series);
  for (int k = steps - 1; k > 0; --k) climb = climb + 1 / (a + k);
  const Value direct = log(far) - climb - 1 / a;

  const Value rest = x - round(x);
  const Value reflected = direct - pi * detail::sine_over_pi(0.5 - abs(rest), DType::f64) /
                                       detail::sine_over_pi(rest, DType::f64);
  return select(reflects, select(equals(rest, 0), NAN, reflected), direct);
}

// sin(pi * x) / (pi * x)
inline Value sinc(Value x, DType result) {
  const Value half = round(x) * 0.5;
  const Value quotient = detail::sine_over_pi(x - round(x), result) / x;
  return select(abs(x) < 0x1p-30, 1, select(equals(half, round(half)), quotient, -quotient));
}

// The standard normal distribution function.
inline Value normal_cdf(Value x, DType result) { return erfc(x * (-sqrt2 / 2), result) * 0.5; }

inline Value multivariate_lgamma(Value x, int64_t p) {
  require(p >= 1 && p <= 64, "p={} is not supported", p);
  Value sum = like(x, static_cast<double>(p * (p - 1)) * std::log(pi) / 4);
  for (int i = 0; i < p; ++i) sum = sum + lgamma(x - 0.5 * i, DType::f64);
  return sum;
}

// One of these functions, for any float dtype.
template <Value (*function)(Value, DType)>
Value in_float64(Value x) {
  return convert(function(convert(x, DType::f64), x.dtype()), x.dtype());
}

}  // namespace wootz::ops
