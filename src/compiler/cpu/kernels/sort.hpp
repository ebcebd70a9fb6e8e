#pragma once

#include "compiler/cpu/kernels/checks.hpp"
#include "compiler/cpu/kernels/sort_codes.hpp"

// Sorting and selection. A sorted sample of the row gives two bounds, one sweep lists the keys between them
// and counts those below, and only the listed ones are sorted. That serves top-k and the median, and lets
// threads share one long row without hearing from each other.
namespace wootz::kernels {

// Appends `first` plus the number of each true lane to a list of `length` positions, as far as it has room.
// Gives the new length.
WOOTZ_INLINE Index list_lanes(i64* list, Index length, Index room, Index first, Vec<boolean> chosen) {
  if (!any(chosen)) return length;
  const isa::TrueLanes found = isa::true_lanes<i32>(chosen.raw);
  const Vec<i64> positions{lane_cast<i64>(found.numbers) + first};
  if (length + lanes <= room) {
    store(list + length, positions, All{});
  } else if (length < room) {
    store(list + length, positions, Some{static_cast<int>(room - length)});
  }
  return length + found.count;
}

template <class T>
class RowSorter {
 public:
  WOOTZ_INLINE RowSorter(const Call& call, const T* keys, Index length, bool descending)
      : keys_(keys),
        length_(length),
        flipped_bits_(descending ? -1 : 0),
        counters_(static_cast<Index*>(call.scratch)),
        order_(counters_ + sort_counters),
        spare_(order_ + length) {}

  // Writes the positions of the first `count` keys in sorted order, or a part's share of all of them.
  [[gnu::noinline]] void take_first(i64* positions, Index count, const Part& part) const {
    if (count == 0) return;
    if constexpr (same_type<T, boolean>) {
      const Index found = list_equal(flipped_bits_ != 0, positions, count);
      if (found < count) list_equal(flipped_bits_ == 0, positions + found, count - found);
    } else if (part.shift > 0) {
      sort_share(positions, part);
    } else if (count == length_) {
      sort_all(positions);
    } else {
      sort_around(0, count - 1);
      along(0, count,
            [&](Index i, auto n) WOOTZ_INLINE_LAMBDA { store(positions + i, load(order_ + i, n), n); });
    }
  }

  [[gnu::noinline]] void take_ranks(i64* positions, Index count, const i64* ranks) const {
    if (count == 0) return;
    const auto rank = [&](Index i) WOOTZ_INLINE_LAMBDA { return least(greatest(ranks[i], 0), length_ - 1); };
    Index first = rank(0);
    Index last = first;
#pragma GCC unroll 1
    for (Index i = 1; i < count; ++i) {
      first = least(first, rank(i));
      last = greatest(last, rank(i));
    }
    const Index below = sort_around(first, last);
#pragma GCC unroll 1
    for (Index i = 0; i < count; ++i) positions[i] = order_[rank(i) - below];
  }

 private:
  using Code = Choose<sizeof(T) == 8, i64, i32>;
  static constexpr Code highest = static_cast<Code>(~Unsigned<Code>{0} >> 1);
  static constexpr Code lowest = -highest - 1;

  // The keys with codes from one bound to another: the rank of the first, and their number.
  struct Stretch {
    Index below;
    Index count;
  };

  // Both zeros get one code, and every NaN the largest.
  WOOTZ_INLINE Vec<Code> encoded(Vec<T> keys) const {
    if constexpr (is_floating<T>) {
      const auto bits = bit_cast<Raw<Code>>(keys.raw);
      const Raw<Code> size = bits & highest;
      return {(is_nan(keys.raw) ? highest : bits < 0 ? -size : size) ^ flipped_bits_};
    } else {
      return {convert<Code>(keys).raw ^ flipped_bits_};
    }
  }

  WOOTZ_INLINE Vec<Code> codes_at(const i64* positions, int count) const {
    return encoded(
        gather_lanes(keys_, Some{count}, [&](int lane) WOOTZ_INLINE_LAMBDA { return positions[lane]; }));
  }

  // Sorts some positions, which must ascend, by their keys.
  [[gnu::noinline]] void sort(i64* positions, i64* spare, Index count) const {
    const auto codes_from = [&](Index i) WOOTZ_INLINE_LAMBDA {
      const int n = static_cast<int>(least(lanes, count - i));
      return count == length_ ? encoded(load(keys_ + i, Some{n})) : codes_at(positions + i, n);
    };
    Code few[few_codes];
    Vec<Code> smallest = splat(highest);
    Vec<Code> largest = splat(lowest);
#pragma GCC unroll 1
    for (Index i = 0; i < count; i += lanes) {
      const Vec<Code> codes = codes_from(i);
      const Some n{static_cast<int>(least(lanes, count - i))};
      if (count <= few_codes) {
        store(few + i, codes, All{});
        continue;
      }
      store(spare + i, convert<i64>(codes), n);
      smallest = select(active(n), min(smallest, codes), smallest);
      largest = select(active(n), max(largest, codes), largest);
    }
    if (count > few_codes) {
      return sort_many(positions, spare, count, across_lanes(smallest, min<Code>)[0],
                       across_lanes(largest, max<Code>)[0]);
    }
    for (Index i = 0; i < count; ++i) spare[i] = positions[i];
    sort_few(few, spare, positions, count);
  }

  WOOTZ_INLINE void sort_many(i64* positions, i64* codes, Index count, i64 smallest, i64 largest) const {
    const RadixSort radix(count, static_cast<u64>(largest) - static_cast<u64>(smallest), bit_width(length_));
    const i64* const items = radix.run(positions, codes, smallest, counters_);
    if (radix.is_exact()) {
      for (Index i = 0; i < count; ++i) positions[i] = items[i] & radix.position_mask();
      return;
    }
    for (Index first = 0, end = 0; first < count; first = end) {
      const i64 leader = items[first];
#pragma GCC unroll 1
      for (; end < count && radix.ties(items[end], leader); ++end)
        positions[end] = items[end] & radix.position_mask();
      if (end - first > 1) sort(positions + first, codes + first, end - first);
    }
  }

  WOOTZ_INLINE void sort_all(i64* positions) const {
    for (Index i = 0; i < length_; ++i) positions[i] = i;
    sort(positions, spare_, length_);
  }

  // Leaves a sorted sample in `order_`, and gives its size. About length^(2/3) keys balance its cost with
  // that of loose bounds. Each is jittered within its own stretch of the row, since data may have a period.
  [[gnu::noinline]] Index sort_sample() const {
    const Index size = Index{1} << greatest(2 * bit_width(length_) / 3 - 1, 4);
    const Index stride = length_ / size;
    for (Index i = 0; i < size; ++i) order_[i] = i * stride + ((i * 40503 & 0xffff) * stride >> 16);
    sort(order_, spare_, size);
    return size;
  }

  WOOTZ_INLINE Code sampled(Index index) const { return encoded(load(keys_ + order_[index], one))[0]; }

  // Lists the positions of a stretch in `order_`.
  [[gnu::noinline]] Stretch list_between(Code low, Code high) const {
    const RowSorter row = *this;  // The stores below could otherwise alias the members.
    Index count = 0;
    Raw<i64> below{};
    along(0, row.length_, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      const Vec<Code> codes = row.encoded(load(row.keys_ + i, n));
      const Vec<boolean> reaches = bit_and(le(codes, splat(high)), active(n));
      if (!any(reaches)) return;
      const Vec<boolean> is_below = bit_and(lt(codes, splat(low)), reaches);
      below -= lane_cast<i64>(is_below.raw);
      count = list_lanes(row.order_, count, row.length_, i, bit_xor(reaches, is_below));
    });
    return {across_lanes(Vec<i64>{below}, add<i64>)[0], count};
  }

  // Leaves a sorted stretch that includes these ranks in `order_`, and gives the rank at which it starts.
  [[gnu::noinline]] Index sort_around(Index first, Index last) const {
    constexpr Index longest_unsampled = 64;
    if (length_ > longest_unsampled && last - first < length_ / 2) {
      const Index size = sort_sample();
      // Where a rank falls in the sample, moved by three standard deviations.
      const auto index_of = [&](Index rank, f64 direction) WOOTZ_INLINE_LAMBDA {
        const f64 share = static_cast<f64>(rank) / static_cast<f64>(length_);
        const f64 mean = share * static_cast<f64>(size);
        return static_cast<Index>(mean + direction * (3 * __builtin_sqrt(mean * (1 - share)) + 2));
      };
      const Index low = index_of(first, -1);
      const Index high = index_of(last + 1, 1);
      const Stretch found =
          list_between(low < 0 ? lowest : sampled(low), high < size ? sampled(high) : highest);
      if (found.below <= first && last < found.below + found.count) {
        sort(order_, spare_, found.count);
        return found.below;
      }
    }
    sort_all(order_);
    return 0;
  }

  // Every part draws the same sample, and so agrees with its neighbours on the bounds between them.
  WOOTZ_INLINE void sort_share(i64* positions, const Part& part) const {
    const Index size = sort_sample();
    const bool is_last = part.end(size) == size;
    const Code low = part.index == 0 ? lowest : sampled(part.begin(size));
    const Code next = is_last ? highest : sampled(part.end(size));
    if (!is_last && next == low) return;
    const Stretch own = list_between(low, is_last ? highest : next - 1);
    for (Index i = 0; i < own.count; ++i) positions[own.below + i] = order_[i];
    sort(positions + own.below, order_, own.count);
  }

  // Lists up to `count` positions of a bool, and gives at least as many as it listed.
  [[gnu::noinline]] Index list_equal(bool wanted, i64* positions, Index count) const {
    const T* const keys = keys_;
    Index found = 0;
    along(0, length_, [&](Index i, auto n) WOOTZ_INLINE_LAMBDA {
      found =
          list_lanes(positions, found, count, i, bit_and(eq(load(keys + i, n), splat(wanted)), active(n)));
    });
    return found;
  }

  const T* keys_;
  Index length_;
  Code flipped_bits_;
  Index* counters_;
  i64* order_;
  i64* spare_;
};

}  // namespace wootz::kernels
