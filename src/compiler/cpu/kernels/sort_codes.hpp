#pragma once

#include "compiler/cpu/kernels/loops.hpp"

// Sorts of codes: signed integers that compare as the keys do. Both are stable, and neither branches on data.
namespace wootz::kernels {

WOOTZ_INLINE int bit_width(u64 value) { return value == 0 ? 0 : 64 - __builtin_clzll(value); }

// Up to here, comparing all pairs in vectors is quicker than counting digits.
inline constexpr Index few_codes = 8 * lanes;

// An enumeration sort: the place of a code is the number of those that go before it. `codes` must fill its
// last vector.
template <class Code>
[[gnu::noinline]] void sort_few(const Code* codes, const i64* positions, i64* sorted, Index count) {
  for (Index first = 0; first < count; first += lanes) {
    const Index end = least(first + lanes, count);
    const Raw<Code> own = load(codes + first, All{}).raw;
    const Raw<Code> own_index = counting<Code>(EachLane{}) + static_cast<Code>(first);
    Raw<Code> places{};
#pragma GCC unroll 4
    for (Index i = 0; i < first; ++i) places -= codes[i] <= own;
#pragma GCC unroll 1
    for (Index i = first; i < end; ++i)
      places -= (codes[i] < own) | ((codes[i] == own) & (static_cast<Code>(i) < own_index));
#pragma GCC unroll 4
    for (Index i = end; i < count; ++i) places -= codes[i] < own;
    Code stored[lanes];
    store(stored, Vec<Code>{places}, All{});
#pragma GCC unroll 1
    for (Index i = first; i < end; ++i) sorted[stored[i - first]] = positions[i];
  }
}

// A radix sort by the leading bits in which codes differ, from the least significant digit up. It takes
// enough of them to leave few ties, so its cost does not grow with the width of the keys. An item is those
// bits, above a position.
class RadixSort {
 public:
  // `spread` is the largest code less the smallest.
  WOOTZ_INLINE RadixSort(Index count, u64 spread, int position_bits)
      : count_(count), position_bits_(position_bits) {
    const Index widest_digit = least(greatest(bit_width(count) - 1, 7), sort_digit_bits);
    const Index bits = least(least(bit_width(spread), sort_passes * widest_digit), 63 - position_bits);
    dropped_bits_ = bit_width(spread) - bits;
    passes_ = ceil_divide(bits, widest_digit);
    digit_bits_ = ceil_divide(bits, greatest(passes_, 1));
  }

  // Whether items that tie have equal codes.
  WOOTZ_INLINE bool is_exact() const { return dropped_bits_ == 0; }
  WOOTZ_INLINE bool ties(i64 a, i64 b) const { return (a ^ b) >> position_bits_ == 0; }
  WOOTZ_INLINE i64 position_mask() const { return (i64{1} << position_bits_) - 1; }

  // Overwrites both arrays, and gives the one that ends up with the sorted items.
  [[gnu::noinline]] const i64* run(i64* positions, i64* codes, i64 smallest, Index* counters) const {
    const RadixSort plan = *this;  // The stores below could otherwise alias the members.
    const i64 digits = i64{1} << plan.digit_bits_;
    for (Index i = 0; i < sort_passes * digits; ++i) counters[i] = 0;
#pragma GCC unroll 1
    for (Index i = 0; i < plan.count_; ++i) {
      const auto leading =
          static_cast<i64>((static_cast<u64>(codes[i]) - static_cast<u64>(smallest)) >> plan.dropped_bits_);
      positions[i] |= leading << plan.position_bits_;
#pragma GCC unroll 4
      for (int pass = 0; pass < sort_passes; ++pass) {
        if (pass < plan.passes_)
          ++counters[pass * digits + (leading >> pass * plan.digit_bits_ & (digits - 1))];
      }
    }

    i64* items = positions;
    for (Index pass = 0; pass < plan.passes_; ++pass, counters += digits) {
      for (Index digit = 0, start = 0; digit < digits; ++digit) {
        const Index size = counters[digit];
        counters[digit] = start;
        start += size;
      }
      i64* const moved = items == positions ? codes : positions;
      const Index shift = plan.position_bits_ + pass * plan.digit_bits_;
#pragma GCC unroll 2
      for (Index i = 0; i < plan.count_; ++i) moved[counters[items[i] >> shift & (digits - 1)]++] = items[i];
      items = moved;
    }
    return items;
  }

 private:
  Index count_;
  Index position_bits_;
  Index dropped_bits_;
  Index passes_;
  Index digit_bits_;
};

}  // namespace wootz::kernels
