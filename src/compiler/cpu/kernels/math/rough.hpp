#pragma once

#include "compiler/cpu/kernels/math/basics.hpp"
#include "compiler/cpu/kernels/math/coefficients.hpp"

// Quicker approximations, for results that are then rounded to eight significant bits or fewer.
namespace wootz::kernels::math {

// factor * 2^x, for x up to 128 and a factor near 1. Where that would be subnormal it is zero.
WOOTZ_INLINE Raw<f32> rough_exp2(Raw<f32> x, f32 factor = 1) {
  const Raw<f32> n = round<f32>(x);
  const Raw<f32> result = isa::scale_normal<f32>(polynomial(x - n, Coefficients<f32>::rough_exp2, factor), n);
  return x <= -126 ? 0 : result;
}

WOOTZ_INLINE Raw<f32> rough_exp(Raw<f32> x) {
  return rough_exp2(at_most<f32>(x * Coefficients<f32>::log2_e, 128));
}

// An odd function that rises to 1, and falls short of it by a power of a polynomial. It reaches 1 exactly, so
// a GELU of a very negative number is zero.
template <int power, int count>
WOOTZ_INLINE Raw<f32> rising_to_one(Raw<f32> x, f32 reach, const f32 (&coefficients)[count]) {
  Raw<f32> root = polynomial(at_most<f32>(abs<f32>(x), reach), coefficients);
#pragma GCC unroll 4
  for (int left = power; left > 2; left /= 2) root *= root;
  return times_sign<f32>(fma<f32>(-root, root, broadcast(1.0F)), x);
}

WOOTZ_INLINE Raw<f32> rough_erf(Raw<f32> x) {
  return rising_to_one<8>(x, Coefficients<f32>::rough_erf_reach, Coefficients<f32>::rough_erf);
}

WOOTZ_INLINE Raw<f32> rough_tanh(Raw<f32> x) {
  return rising_to_one<16>(x, Coefficients<f32>::rough_tanh_reach, Coefficients<f32>::rough_tanh);
}

}  // namespace wootz::kernels::math
