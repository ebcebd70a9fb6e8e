#pragma once

#include "compiler/cpu/kernels/loops.hpp"

namespace wootz::kernels {

// along() for a few vectors, whose number is known when it is compiled.
template <class Body>
WOOTZ_INLINE void along_unrolled(Index count, Body body) {
  const Index whole = count / lanes * lanes;
#pragma GCC unroll 10
  for (Index at = 0; at < whole; at += lanes) body(at, All{});
  if (whole < count) body(whole, Some{static_cast<int>(count - whole)});
}

// What a block of activations is scaled by as it is rounded. It is at least `floor`, so that it has an
// inverse. The comparisons are of integers, so that a NaN is the largest.
template <class T>
WOOTZ_INLINE f32 largest_magnitude(const T* x, Index count, f32 floor = 1e-30F) {
  const auto larger = [](Vec<i32> a, Vec<i32> b) WOOTZ_INLINE_LAMBDA { return max(a, b); };
  Vec<i32> largest = splat(bit_cast<i32>(floor));
  if constexpr (same_type<T, bf16>) {
    // Two to a lane, and then the larger of each two.
    using Halves = Raw<i16, 2 * lanes>;
    Halves halves{};
#pragma GCC unroll 5
    for (; count >= 2 * lanes; count -= 2 * lanes, x += 2 * lanes) {
      Halves loaded;
      __builtin_memcpy(&loaded, x, sizeof(loaded));
      loaded &= 0x7fff;
      halves = loaded > halves ? loaded : halves;
    }
    const auto pairs = bit_cast<Raw<i32>>(halves);
    largest = larger(largest, larger({pairs << 16}, {pairs & 0x7fff0000}));
  }
  along_unrolled(count, [&](Index at, auto n) WOOTZ_INLINE_LAMBDA {
    largest = larger(largest, {bit_cast<Raw<i32>>(load_widened(x + at, 1, n).raw) & 0x7fffffff});
  });
  return bit_cast<f32>(across_lanes(largest, larger)[0]);
}

}  // namespace wootz::kernels
