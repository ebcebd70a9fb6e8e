#pragma once

#include "compiler/cpu/kernels/loops.hpp"

namespace wootz::kernels {

struct Ranked {
  u64 rank;  // Compares as the key does.
  Index position;
};
static_assert(2 * sizeof(Ranked) == sort_bytes_per_element);

// Both zeros get one rank, and every NaN the highest.
template <class T>
WOOTZ_INLINE u64 rank_of(T key) {
  constexpr u64 sign = u64{1} << 63;
  if constexpr (is_floating<T>) {
    const u64 bits = __builtin_bit_cast(u64, key == 0 ? 0.0 : static_cast<f64>(key));
    return key != key ? ~u64{0} : (bits & sign) != 0 ? ~bits : bits | sign;
  } else {
    return static_cast<u64>(static_cast<i64>(key)) ^ sign;
  }
}

// Into the first `count` items, which are in order and have room for one more.
WOOTZ_INLINE void insert(Ranked* items, Index count, Ranked item) {
  for (; count > 0 && items[count - 1].rank > item.rank; --count) items[count] = items[count - 1];
  items[count] = item;
}

// Merges sorted runs of `run` items until one is left, and gives which of the two arrays has it.
inline Ranked* merge_runs(Ranked* items, Ranked* spare, Index length, Index run) {
  for (; run < length; run *= 2) {
    for (Index first = 0; first < length; first += 2 * run) {
      const Index middle = least(first + run, length);
      const Index end = least(middle + run, length);
      for (Index to = first, left = first, right = middle; to < end; ++to) {
        const bool from_left = right == end || (left < middle && items[left].rank <= items[right].rank);
        spare[to] = items[from_left ? left++ : right++];
      }
    }
    Ranked* const merged = spare;
    spare = items;
    items = merged;
  }
  return items;
}

// Writes the positions of a row's first `count` keys in sorted order.
template <bool descending, class T>
WOOTZ_INLINE void sort_row(const Call& call, const T* keys, Index length, i64* positions, Index count) {
  // Up to here, insertion is quicker than merging.
  constexpr Index short_run = 8;
  constexpr Index few = 64;
  const auto item = [&](Index i) WOOTZ_INLINE_LAMBDA {
    return Ranked{descending ? ~rank_of(keys[i]) : rank_of(keys[i]), i};
  };
  auto* items = static_cast<Ranked*>(call.scratch);
  if (count == 0) return;
  if (count <= few) {
    // Once the best few are good, most keys fail the first comparison.
    for (Index i = 0; i < length; ++i) {
      if (i < count || item(i).rank < items[count - 1].rank) insert(items, least(i, count - 1), item(i));
    }
  } else {
    for (Index i = 0; i < length; ++i) insert(items + i / short_run * short_run, i % short_run, item(i));
    items = merge_runs(items, items + length, length, short_run);
  }
  for (Index i = 0; i < count; ++i) positions[i] = items[i].position;
}

}  // namespace wootz::kernels
