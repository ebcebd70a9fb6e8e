#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// What every running softmax needs, so that a query that sees nothing gives zeros.
namespace wootz::kernels {

WOOTZ_INLINE Vec<f32> minus_infinity() { return splat(-__builtin_inff()); }

// What to take from scores before exp. A NaN that the maximum dropped still reaches the total.
WOOTZ_INLINE Vec<f32> softmax_shift(Vec<f32> largest) {
  return select(eq(largest, minus_infinity()), Vec<f32>{}, largest);
}

WOOTZ_INLINE Vec<f32> inverse_or(Vec<f32> total, f32 if_zero) {
  return select(eq(total, Vec<f32>{}), splat(if_zero), div(splat(1.0F), total));
}

// The logarithm of the sum of exp(score), but at least the lowest float.
WOOTZ_INLINE f32 log_sum_exp(Vec<f32> largest, Vec<f32> total) {
  return max(add(largest, log(total)), splat(-__FLT_MAX__))[0];
}

// The first `count` lanes, for any count.
WOOTZ_INLINE Vec<boolean> lanes_before(Index count) {
  return active(static_cast<int>(least(greatest(count, 0), lanes)));
}

}  // namespace wootz::kernels
