#pragma once

#include "compiler/cpu/kernels/math/basics.hpp"
#include "compiler/cpu/kernels/math/coefficients.hpp"

// exp and the functions made from it. None has a branch.
namespace wootz::kernels::math {

// x = n ln 2 + r, with a whole n and |r| <= ln 2 / 2.
template <class T>
struct ExpArgument {
  Raw<T> n, r;
};

template <class T>
WOOTZ_INLINE ExpArgument<T> reduce_by_ln2(Raw<T> x) {
  using C = Coefficients<T>;
  const Raw<T> n = fma<T>(x, broadcast(C::log2_e), broadcast(Format<T>::rounder)) - Format<T>::rounder;
  return {n, fma<T>(n, broadcast(-C::ln2[1]), fma<T>(n, broadcast(-C::ln2[0]), x))};
}

template <class T>
WOOTZ_INLINE Raw<T> expm1_reduced(Raw<T> r) {
  return fma<T>(r * r, polynomial(r, Coefficients<T>::exp), r);
}

// Beyond these, exp is infinity or zero.
template <class T>
inline constexpr T exp_overflow = same_type<T, f32> ? 89 : 710;
template <class T>
inline constexpr T exp_underflow = same_type<T, f32> ? -104 : -746;
// Beyond this, exp(-x) is lost next to 1.
template <class T>
inline constexpr T exp_negligible = 40;

template <class T>
WOOTZ_INLINE Raw<T> exp_reduced(ExpArgument<T> x) {
  const Raw<T> one = broadcast<T>(1);
  return isa::scale<T>(fma<T>(fma<T>(polynomial(x.r, Coefficients<T>::exp), x.r, one), x.r, one), x.n);
}

template <class T>
WOOTZ_INLINE Raw<T> exp(Raw<T> x) {
  return exp_reduced<T>(reduce_by_ln2<T>(at_least(at_most(x, exp_overflow<T>), exp_underflow<T>)));
}

// Exact for a whole x.
template <class T>
WOOTZ_INLINE Raw<T> exp2(Raw<T> x) {
  using C = Coefficients<T>;
  x = at_least(at_most(x, exp_overflow<T> * C::log2_e), exp_underflow<T> * C::log2_e);
  const Raw<T> n = (x + Format<T>::rounder) - Format<T>::rounder;
  return exp_reduced<T>({n, (x - n) * (C::ln2[0] + C::ln2[1])});
}

// The bits of exp(-x) + 1, in fewer steps. Nothing that is lost next to 1 needs computing, so one power of
// two covers the range. It is halved and the polynomial doubled, because 2^n overflows before the result
// does.
template <class T>
WOOTZ_INLINE Raw<T> exp_of_minus_plus_one(Raw<T> x) {
  using C = Coefficients<T>;
  using F = Format<T>;
  x = at_least(at_most(x, exp_negligible<T>), -exp_overflow<T>);
  const Raw<T> rounded = fma<T>(x, broadcast(-C::log2_e), broadcast(F::rounder + (F::bias - 1)));
  const Raw<T> n = rounded - (F::rounder + (F::bias - 1));
  const Raw<T> r = fma<T>(n, broadcast(-C::ln2[1]), fma<T>(n, broadcast(-C::ln2[0]), -x));
  const Raw<T> two = broadcast<T>(2);
  const Raw<T> doubled = fma<T>(fma<T>(polynomial(r, C::exp, T{2}), r, two), r, two);
  return fma<T>(doubled, bit_cast<Raw<T>>(bits_of<T>(rounded) << F::fraction_bits), broadcast<T>(1));
}

// Needs no clamp, since the lanes that leave the range are dropped at the end.
template <class T>
WOOTZ_INLINE Raw<T> exp_nonpositive(Raw<T> x) {
  const auto [n, r] = reduce_by_ln2<T>(x);
  const Raw<T> result = isa::scale_normal<T>(polynomial(r, Coefficients<T>::quick_exp), n);
  return x <= Coefficients<T>::log_smallest_normal ? 0 : result;
}

template <class T>
WOOTZ_INLINE Raw<T> expm1(Raw<T> x) {
  const auto [n, r] = reduce_by_ln2<T>(at_least(at_most(x, exp_overflow<T>), -exp_negligible<T>));
  const Raw<T> small = expm1_reduced<T>(r);
  // Halved, because 2^n overflows before the result does.
  const Raw<T> half = isa::scale_normal<T>(broadcast<T>(1), n - 1);
  const Raw<T> large = fma<T>(half, small, half - T{0.5}) * 2;
  return x == 0 ? x : n == 0 ? small : large;
}

// With e = expm1(2 |x|), it is e / (e + 2), which cancels nowhere.
template <class T>
WOOTZ_INLINE Raw<T> tanh(Raw<T> x) {
  const auto [n, r] = reduce_by_ln2<T>(at_most(abs<T>(x) * 2, exp_negligible<T>));
  const Raw<T> power = isa::scale_normal<T>(broadcast<T>(1), n);
  const Raw<T> e = fma<T>(power, expm1_reduced<T>(r), power - 1);
  return times_sign<T>(e / (e + 2), x);
}

// An odd polynomial below 1, and one minus the tail above it.
template <class T>
WOOTZ_INLINE Raw<T> erf(Raw<T> x) {
  using C = Coefficients<T>;
  Raw<T> size = abs<T>(x);
  Raw<T> above;
  if constexpr (same_type<T, f32>) {  // The tail's fourth root is smooth enough to need no exp.
    size = at_most<T>(size, C::erf_reach);
    const Raw<T> root = polynomial(size - 1, C::erf_tail);
    above = fma<T>(-(root * root), root * root, broadcast<T>(1));
  } else {
    size = at_most<T>(size, 6);
    above = 1 - exp<T>(-size * size) * polynomial((size - 3) / (size + 3), C::erf_tail);
  }
  return times_sign<T>(size < 1 ? fma<T>(size, polynomial(size * size, C::erf_head), size) : above, x);
}

}  // namespace wootz::kernels::math
