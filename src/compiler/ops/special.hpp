#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/formula.hpp"

// Special functions of float64, composed of primitives. docs/accuracy.md has the error bounds. Every
// coefficient here comes from a textbook series, so there are no fitted tables.
namespace wootz::ops {
namespace detail {

inline constexpr double half_root_pi = 0.5 / std::numbers::inv_sqrtpi;
// B(2), B(4)...
inline constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                         5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

// exp(sign * x * x). The leading bits have an exact square, so that exp has no rounding error to magnify.
inline Value exp_of_square(Value x, double sign) {
  x = clamp(x, -30, 30);
  const Value head = trunc(x * 0x1p20) * 0x1p-20;
  return exp(head * head * sign) * exp((x - head) * (x + head) * sign);
}

// erfcx from about 1/2 on: the trapezoid rule, in steps of 1/2, on the integral of exp(-t^2) / (x^2 + t^2).
// Less a term for the poles, it is off by exp(-4 pi^2).
inline Value erfcx_of_tail(Value x) {
  const Value inverse_square = 1 / (x * x);
  Value sum = like(x, 0);
  for (int n = 12; n > 0; --n) sum = sum + std::exp(-0.25 * n * n) / (1 + 0.25 * n * n * inverse_square);
  const Value poles = select(x < 2 * pi, 2 * exp(x * x) / expm1(4 * pi * x), 0);
  return (sum + 0.5) / pi / x - poles;
}

// The x >= 0 with erf(x) = y and erfc(x) = rest, from whichever is smaller. Each guess is within 1%, so
// three of Newton's steps are enough.
inline Value inverse_error(Value y, Value rest) {
  Value centre = y * half_root_pi * (1 + pi / 12 * y * y);
  constexpr double shape = 0.147;  // Of Winitzki's approximation.
  const Value level = log(rest * (2 - rest));
  const Value bend = 2 / (pi * shape) + level * 0.5;
  Value tail = sqrt(sqrt(bend * bend - level / shape) - bend);
  for (int step = 0; step < 3; ++step) {
    centre = centre - (erf(centre) - y) * half_root_pi * exp(centre * centre);
    const Value scaled = erfcx_of_tail(tail);  // The tail solves for log(erfc), which is nearly a parabola.
    tail = tail + (log(scaled) - log(rest) - tail * tail) * half_root_pi * scaled;
  }
  return select(y < 0.5, centre, select(equals(rest, 0), INFINITY, tail));
}

// The sum of n^-power from n = 2 on, ended by the Euler-Maclaurin formula.
inline double zeta_less_one(int power) {
  constexpr int end = 32;
  const double last = std::pow(end, -power);
  double sum = last * end / (power - 1) + last / 2;
  double derivative = last * power / (2 * end);
  for (int k = 1; k <= std::ssize(bernoulli); ++k) {
    sum += bernoulli[k - 1] * derivative;
    derivative *= (power + 2 * k - 1.0) * (power + 2 * k) / ((2 * k + 1.0) * (2 * k + 2) * end * end);
  }
  for (int n = end - 1; n > 1; --n) sum += std::pow(n, -power);
  return sum;
}

// From -1/2 to 17/2: Taylor's series around 2, and whole steps from there. It is exact at 1 and 2.
inline Value lgamma_of_small(Value x) {
  const Value whole = round(x);
  const Value z = x - whole;
  std::vector<double> series = {1 - std::numbers::egamma};
  for (int k = 2; k < 28; ++k) series.push_back((k % 2 == 0 ? 1 : -1) * zeta_less_one(k) / k);
  Value up = like(x, 1);
  for (int k = 2; k < 8; ++k) up = select(whole > k, up * (z + k), up);
  const Value down = select(whole < 1, abs(x) * (x + 1), x);
  return z * polynomial(z, series) + select(whole < 2, -log(down), log(up));
}

// Stirling's series.
inline Value lgamma_of_large(Value x) {
  std::array series = bernoulli;
  for (int k = 1; k <= std::ssize(series); ++k) series[k - 1] /= 2 * k * (2 * k - 1);
  return (x - 0.5) * (log(x) - 1) + (polynomial(1 / (x * x), series) / x + (std::log(2 * pi) - 1) / 2);
}

// sin(pi * x), up to its sign. The reduction is exact.
inline Value reduced_sine(Value x) { return sin(pi * (x - round(x))); }

}  // namespace detail

inline Value erfc(Value x) {
  return select(x < 0.5, 1 - erf(x), detail::erfcx_of_tail(x) * detail::exp_of_square(x, -1));
}

// exp(x * x) * erfc(x)
inline Value erfcx(Value x) {
  return select(x < 0.5, (1 - erf(x)) * detail::exp_of_square(x, 1), detail::erfcx_of_tail(x));
}

inline Value erfinv(Value x) { return odd_extension(x, detail::inverse_error(abs(x), 1 - abs(x))); }

// The logarithm and the inverse of the standard normal distribution function.
inline Value log_normal_cdf(Value x) {
  const Value scaled_tail = erfcx(abs(x) / sqrt2) * 0.5;
  return select(x < 0, log(scaled_tail) - x * 0.5 * x, log1p(-scaled_tail * exp(x * -0.5 * x)));
}

inline Value normal_quantile(Value p) {
  const Value centred = 2 * p - 1;
  return odd_extension(centred, sqrt2 * detail::inverse_error(abs(centred), 2 * minimum(p, 1 - p)));
}

// log |gamma(x)|, and its derivative.
inline Value lgamma(Value x) {
  const Value reflects = x < -0.5;
  const Value a = select(reflects, -x, x);
  const Value direct = select(a < 8.5, detail::lgamma_of_small(a), detail::lgamma_of_large(a));
  const Value reflected = log(pi / abs(a * detail::reduced_sine(a))) - direct;
  const Value pole = is_infinite(x) | (reflects & equals(x, round(x)));
  return select(pole, INFINITY, select(reflects, reflected, direct));
}

inline Value digamma(Value x) {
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
  const Value reflected = direct - pi * sin(pi * (0.5 - abs(rest))) / sin(pi * rest);
  return select(reflects, select(equals(rest, 0), NAN, reflected), direct);
}

// sin(pi * x) / (pi * x)
inline Value sinc(Value x) {
  const Value half = round(x) * 0.5;
  const Value quotient = detail::reduced_sine(x) / pi / x;
  return select(abs(x) < 0x1p-30, 1, select(equals(half, round(half)), quotient, -quotient));
}

// The standard normal distribution function.
inline Value normal_cdf(Value x) { return erfc(x / -sqrt2) * 0.5; }

inline Value multivariate_lgamma(Value x, int64_t p) {
  require(p >= 1 && p <= 64, "p={} is not supported", p);
  Value sum = like(x, static_cast<double>(p * (p - 1)) * std::log(pi) / 4);
  for (int i = 0; i < p; ++i) sum = sum + lgamma(x - 0.5 * i);
  return sum;
}

// One of these functions, for another float dtype.
template <Value (*function)(Value)>
Value in_float64(Value x) {
  return convert(function(convert(x, DType::f64)), x.dtype());
}

}  // namespace wootz::ops
