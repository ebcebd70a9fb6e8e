#pragma once

#include "compiler/cpu/kernels/math/exp.hpp"
#include "compiler/cpu/kernels/math/log.hpp"

// pow(x, y) = exp(y log x). The product can reach several hundred and its error becomes the result's relative
// error, so the logarithm needs about ten more bits than the result.
namespace wootz::kernels::math {

// For a positive, finite x: n ln 2 + 2 s + 2 s^3 / 3 + ..., with the first three terms in extended precision.
template <class T>
WOOTZ_INLINE Extended<T> extended_log(Raw<T> x) {
  using C = Coefficients<T>;
  const auto [n, f] = split_exponent<T>(x);
  const Extended<T> divisor = exact_sum<T>(f, broadcast<T>(2));
  const Raw<T> s = f / divisor.high;
  const Extended<T> back = extended_product<T>(s, divisor.high);
  const Raw<T> s_low = ((f - back.high) - back.low - s * divisor.low) / divisor.high;

  const Extended<T> square = extended_product<T>(s, s);
  const Extended<T> cube = extended_product<T>(square.high, s);
  const Extended<T> cubic = extended_product<T>(cube.high, broadcast(C::two_thirds[0]));
  const Raw<T> cubic_low =
      cubic.low + (cube.low + square.low * s) * C::two_thirds[0] + cube.high * C::two_thirds[1];
  const Raw<T> higher = cube.high * square.high * polynomial(square.high, C::extended_log);

  const Extended<T> linear = exact_sum<T>(n * C::ln2[0], s * 2);
  const Extended<T> sum = exact_sum<T>(linear.high, cubic.high);
  const Raw<T> low = linear.low + sum.low + cubic_low + s_low * 2 / (1 - square.high) + n * C::ln2[1];
  return exact_sum<T>(sum.high, low + higher);
}

template <class T>
WOOTZ_INLINE Raw<T> extended_exp(Extended<T> x) {
  using C = Coefficients<T>;
  const Raw<T> high = at_least(at_most(x.high, exp_overflow<T>), exp_underflow<T>);
  const Raw<T> n = reduce_by_ln2<T>(high).n;
  const Extended<T> r = exact_sum<T>(high - n * C::ln2[0], (high == x.high ? x.low : 0) - n * C::ln2[1]);
  const Extended<T> linear = exact_sum<T>(broadcast<T>(1), r.high);
  const Raw<T> higher = r.high * r.high * polynomial(r.high, C::exp);
  return isa::scale<T>(linear.high + (linear.low + r.low * linear.high + higher), n);
}

// For a positive, finite x.
template <class T>
WOOTZ_INLINE Raw<T> positive_pow(Raw<T> x, Raw<T> y) {
  if constexpr (same_type<T, f32>) {
    return lane_cast<T>(exp<f64>(lane_cast<f64>(y) * log<f64>(lane_cast<f64>(x))));
  } else {
    const Extended<T> logarithm = extended_log<T>(x);
    const Extended<T> product = extended_product<T>(y, logarithm.high);
    return extended_exp<T>({product.high, product.low + y * logarithm.low});
  }
}

// The special cases are those of C's pow.
template <class T>
Raw<T> pow(Raw<T> x, Raw<T> y) {
  constexpr T infinity = Format<T>::infinity;
  const Raw<T> size = abs<T>(x);
  const Raw<T> limit = (size > 1) == (y > 0) ? infinity : Raw<T>{};
  Raw<T> result = ((size == 0) | (size == infinity)) ? limit : positive_pow<T>(size, y);
  result = size == 1 ? 1 : result;
  const auto whole = round<T>(y) == y;
  const auto odd = whole & (round<T>(y / 2) * 2 != y);
  result = odd ? times_sign<T>(result, x) : result;
  const auto undefined = is_nan(x) | is_nan(y) | ((x < 0) & (x > -infinity) & ~whole);
  result = undefined ? Format<T>::nan : result;
  return ((x == 1) | (y == 0)) ? 1 : result;
}

}  // namespace wootz::kernels::math
