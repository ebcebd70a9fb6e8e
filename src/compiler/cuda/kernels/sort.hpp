#pragma once

#include "compiler/cuda/kernels/loops.hpp"

namespace wootz::kernels {

// Whether the key at position `a` goes before the one at `b`. NaN is the largest, and equal keys keep their
// order.
template <bool descending, class T>
WOOTZ_INLINE bool precedes(const T* keys, Index a, Index b) {
  const auto is_less = [](T x, T y) { return x < y || (x == x && y != y); };
  const T first = keys[descending ? b : a];
  const T second = keys[descending ? a : b];
  return a < b ? !is_less(second, first) : is_less(first, second);
}

// A whole block writes the positions of a row's first `count` keys in sorted order, or of those at
// `ranks` unless that is null. `order` has room for all.
//
// This is a bitonic network in the form where every exchange moves the later key up. So a row of any length
// acts as if the largest keys filled it to a power of two, and exchanges with those are left out.
template <bool descending, class T>
WOOTZ_INLINE void sort_row(const T* keys, Index length, i64* order, i64* positions, Index count,
                           const i64* ranks) {
  for (Index i = threadIdx.x; i < length; i += blockDim.x) order[i] = i;
  __syncthreads();
  for (Index run = 1; run < length; run *= 2) {
    for (Index distance = run; distance > 0; distance /= 2) {
      // A merge first compares each key with its mirror image in the other run.
      const Index flipped_bits = distance == run ? 2 * run - 1 : distance;
      for (Index pair = threadIdx.x;; pair += blockDim.x) {
        const Index low = pair + (pair & -distance);
        const Index high = low ^ flipped_bits;
        if (low >= length) break;
        if (high >= length || precedes<descending>(keys, order[low], order[high])) continue;
        const i64 later = order[low];
        order[low] = order[high];
        order[high] = later;
      }
      __syncthreads();
    }
  }
  for (Index i = threadIdx.x; i < count; i += blockDim.x) {
    const Index rank = ranks == nullptr ? i : ranks[i];
    positions[i] = order[rank < 0 ? 0 : least(rank, length - 1)];
  }
}

}  // namespace wootz::kernels
