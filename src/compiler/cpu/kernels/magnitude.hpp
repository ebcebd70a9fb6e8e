#pragma once

#include "compiler/cpu/kernels/loops.hpp"

namespace wootz::kernels {

// What a block of activations is scaled by as it is rounded. It is never too small to have an inverse. The
// comparisons are of integers, so that a NaN is the largest.
template <class T>
WOOTZ_INLINE f32 largest_magnitude(const T* x, Index count) {
  const auto larger = [](Vec<i32> a, Vec<i32> b) WOOTZ_INLINE_LAMBDA { return max(a, b); };
  Vec<i32> largest = splat(bit_cast<i32>(1e-30F));
  along(0, count, [&](Index at, auto n) WOOTZ_INLINE_LAMBDA {
    largest = larger(largest, {bit_cast<Raw<i32>>(load_widened(x + at, 1, n).raw) & 0x7fffffff});
  });
  return bit_cast<f32>(across_lanes(largest, larger)[0]);
}

}  // namespace wootz::kernels
