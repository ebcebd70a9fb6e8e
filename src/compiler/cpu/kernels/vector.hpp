#pragma once

#include "compiler/cpu/kernels/vector/isa.hpp"

// The vectors that kernels are written in: making them, moving them and rearranging their lanes. Arithmetic
// is in scalar_ops.hpp. Nothing under compiler/cpu/kernels includes a system header or calls a library.
namespace wootz::kernels {

// What holds a T in a register. A boolean is all ones or all zeros, as comparing f32 leaves it.
template <class T>
using Lane = Choose<same_type<T, boolean>, i32, Choose<is_half<T>, u16, T>>;

// `lanes` elements whatever T is, so dtypes mix lane for lane. Vec<f32> is one register.
template <class T>
struct Vec {
  Raw<Lane<T>> raw;

  WOOTZ_INLINE T operator[](int lane) const { return static_cast<T>(raw[lane]); }
};

// How many lanes take part in a load or a store: All, or Some.
struct All {
  constexpr operator int() const { return lanes; }  // NOLINT(google-explicit-constructor)
};

namespace detail {

// From the result of comparing bare vectors of any width. For bytes Clang gives plain chars, which have no
// sign on aarch64.
template <class Mask>
WOOTZ_INLINE Vec<boolean> from_mask(Mask mask) {
  return {lane_cast<i32>(bit_cast<Raw<Signed<decltype(mask[0])>>>(mask))};
}

// Between a vector and its elements as they lie in memory.
template <class T>
WOOTZ_INLINE Vec<T> from_stored(Raw<Unsigned<T>> stored) {
  if constexpr (same_type<T, boolean>) {
    return from_mask(stored != 0);
  } else {
    return {bit_cast<Raw<Lane<T>>>(stored)};
  }
}
template <class T>
WOOTZ_INLINE Raw<Unsigned<T>> to_stored(Vec<T> v) {
  if constexpr (same_type<T, boolean>) {
    return lane_cast<u8>(-v.raw);
  } else {
    return bit_cast<Raw<Unsigned<T>>>(v.raw);
  }
}

// Lane i is *address(i). Unrolled, because a lane chosen at run time sends the vector through memory.
template <class T, class Count, class Address>
WOOTZ_INLINE Vec<T> load_each(Count n, Address address) {
  Raw<Unsigned<T>> stored{};
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; ++lane) {
    if (lane >= n) break;
    Unsigned<T> element;
    __builtin_memcpy(&element, address(lane), sizeof(T));
    stored[lane] = element;
  }
  return from_stored<T>(stored);
}

// Takes the lanes that lie in each of `stride` vectors of memory in turn. The last of those starts early, so
// as to end with the last lane's element.
template <int stride, int part, class T, int... lane>
WOOTZ_INLINE Raw<Unsigned<T>> deinterleave(const T* source, Raw<Unsigned<T>> so_far, LaneList<lane...> each) {
  if constexpr (part == stride) {
    return so_far;
  } else {
    constexpr int first = part + 1 < stride ? part * lanes : (lanes - 1) * (stride - 1);
    Raw<Unsigned<T>> next;
    __builtin_memcpy(&next, source + first, sizeof(next));
    so_far = __builtin_shufflevector(
        so_far, next, (lane * stride / lanes == part ? lanes + lane * stride - first : lane)...);
    return deinterleave<stride, part + 1>(source, so_far, each);
  }
}

template <class T, int... lane>
WOOTZ_INLINE Vec<T> reversed(Vec<T> v, LaneList<lane...> /*each*/) {
  return {__builtin_shufflevector(v.raw, v.raw, (lanes - 1 - lane)...)};
}

template <int distance, class T, class Combine, int... lane>
WOOTZ_INLINE Vec<T> butterfly(Vec<T> v, Combine combine, LaneList<lane...> each) {
  if constexpr (distance == 0) {
    return {__builtin_shufflevector(v.raw, v.raw, (0 * lane)...)};
  } else {
    const Vec<T> partner{__builtin_shufflevector(v.raw, v.raw, (lane ^ distance)...)};
    return butterfly<distance / 2, T>(combine(v, partner), combine, each);
  }
}

// One round of a transposition, on each pair of rows `distance` apart. Rounds 2 and 1 interleave within
// groups of four lanes, which transposes each 4 x 4 block; the others exchange whole blocks. Each shuffle is
// then one instruction.
template <int distance, class Row, int... lane>
WOOTZ_INLINE void transpose_round(Row (&rows)[lanes], LaneList<lane...> /*each*/) {
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    if ((i & distance) != 0) continue;
    const auto a = rows[i].raw;
    const auto b = rows[i + distance].raw;
    if constexpr (distance < 4) {
      rows[i].raw = __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 4 / 2 + lane % 2 * lanes)...);
      rows[i + distance].raw =
          __builtin_shufflevector(a, b, (lane / 4 * 4 + lane % 4 / 2 + lane % 2 * lanes + 2)...);
    } else {
      rows[i].raw = __builtin_shufflevector(a, b, (lane & distance ? lanes + lane - distance : lane)...);
      rows[i + distance].raw =
          __builtin_shufflevector(a, b, (lane & distance ? lanes + lane : lane + distance)...);
    }
  }
}

// Each round halves both the rows and the lanes that hold a part of each one's sum.
template <int distance, int... lane>
WOOTZ_INLINE Vec<f32> fold_rows(Vec<f32> (&rows)[lanes], LaneList<lane...> each) {
  if constexpr (distance == 0) {
    return rows[0];
  } else {
#pragma GCC unroll 8
    for (int i = 0; i < distance; ++i) {
      const auto a = rows[i].raw;
      const auto b = rows[i + distance].raw;
      rows[i].raw = __builtin_shufflevector(a, b, (lane & distance ? lanes + lane : lane)...) +
                    __builtin_shufflevector(a, b, ((lane & distance ? lanes : 0) + (lane ^ distance))...);
    }
    return fold_rows<distance / 2>(rows, each);
  }
}

}  // namespace detail

template <class T>
WOOTZ_INLINE Vec<T> splat(T value) {
  if constexpr (same_type<T, boolean>) {
    return {broadcast<i32>(value ? -1 : 0)};
  } else {
    return {broadcast(static_cast<Lane<T>>(value))};
  }
}

// An exact literal in every lane: T's bits are the low bits of the pattern.
template <class T>
WOOTZ_INLINE Vec<T> from_bits(u64 pattern) {
  return detail::from_stored<T>(broadcast(static_cast<Unsigned<T>>(pattern)));
}

WOOTZ_INLINE Vec<i64> lane_numbers() { return {counting<i64>(EachLane{})}; }

// Which lanes take part.
WOOTZ_INLINE Vec<boolean> active(int n) { return {counting<i32>(EachLane{}) < n}; }

WOOTZ_INLINE bool any(Vec<boolean> mask) { return isa::any<i32>(mask.raw); }

// No load or store needs alignment. Strides and offsets count elements.
template <class T>
WOOTZ_INLINE Vec<T> load(const T* source, All /*n*/) {
  Raw<Unsigned<T>> stored;
  __builtin_memcpy(&stored, source, sizeof(stored));
  return detail::from_stored<T>(stored);
}

template <class T>
WOOTZ_INLINE void store(T* destination, Vec<T> v, All /*n*/) {
  const Raw<Unsigned<T>> stored = detail::to_stored(v);
  __builtin_memcpy(destination, &stored, sizeof(stored));
}

// The other lanes touch no memory, and load zero. With its load and store as friends, a unit that has only
// whole vectors is compiled without any of the masked moves.
struct Some {
  int count;                                        // From 1 to `lanes`.
  constexpr operator int() const { return count; }  // NOLINT(google-explicit-constructor)

  template <class T>
  WOOTZ_INLINE friend Vec<T> load(const T* source, Some n) {
    return detail::from_stored<T>(isa::load_first<Unsigned<T>>(source, n));
  }
  template <class T>
  WOOTZ_INLINE friend void store(T* destination, Vec<T> v, Some n) {
    isa::store_first<Unsigned<T>>(destination, detail::to_stored(v), n);
  }
};

// A store that goes around the cache if `wanted` and if it can, which saves reading the line first.
// The kernel must end with isa::fence_streams.
template <class T>
WOOTZ_INLINE void stream(T* destination, Vec<T> v, All n, bool wanted) {
  const u64 misalignment = reinterpret_cast<u64>(destination) & (wanted ? lanes * sizeof(T) - 1 : ~u64{0});
  if (misalignment != 0) return store(destination, v, n);
  isa::stream<Unsigned<T>>(destination, detail::to_stored(v));
}
template <class T>
WOOTZ_INLINE void stream(T* destination, Vec<T> v, Some n, bool /*wanted*/) {
  store(destination, v, n);
}

template <class T, class Count>
WOOTZ_INLINE Vec<T> load_strided(const T* source, Index stride, Count n) {
  return detail::load_each<T>(n, [&](int lane) WOOTZ_INLINE_LAMBDA { return source + lane * stride; });
}

// For a stride of -1, 2, 3 or 4, which whole loads and shuffles serve.
template <int stride, class T>
WOOTZ_INLINE Vec<T> load_every(const T* source, All n) {
  if constexpr (stride == -1) {
    return detail::reversed(load(source - (lanes - 1), n), EachLane{});
  } else {
    return detail::from_stored<T>(detail::deinterleave<stride, 0>(source, Raw<Unsigned<T>>{}, EachLane{}));
  }
}
template <int stride, class T>
WOOTZ_INLINE Vec<T> load_every(const T* source, Some n) {
  return load_strided(source, stride, n);
}

template <class T, class Count>
WOOTZ_INLINE void store_strided(T* destination, Index stride, Vec<T> v, Count n) {
  const Raw<Unsigned<T>> stored = detail::to_stored(v);
#ifdef WOOTZ_AVX512
  // As where the colours of an image go last.
  if constexpr (same_type<Count, All> && (sizeof(T) == 2 || sizeof(T) == 4)) {
    if (__builtin_constant_p(stride)) {
      if (stride == 2) return isa::store_every<2, Unsigned<T>>(destination, stored, EachLane{});
      if (stride == 3) return isa::store_every<3, Unsigned<T>>(destination, stored, EachLane{});
      if (stride == 4) return isa::store_every<4, Unsigned<T>>(destination, stored, EachLane{});
    }
  }
#endif
#pragma GCC unroll 16
  for (int lane = 0; lane < lanes; ++lane) {
    if (lane >= n) break;
    const Unsigned<T> element = stored[lane];
    __builtin_memcpy(destination + lane * stride, &element, sizeof(T));
  }
}

// Combines the upper half of the lanes into the lower half until one is left, and returns that in every lane.
template <class T, class Combine>
WOOTZ_INLINE Vec<T> across_lanes(Vec<T> v, Combine combine) {
  return detail::butterfly<lanes / 2>(v, combine, EachLane{});
}

// Lane i is the sum of the lanes of rows[i]. The rows are overwritten.
WOOTZ_INLINE Vec<f32> sum_of_each(Vec<f32> (&rows)[lanes]) {
  return detail::fold_rows<lanes / 2>(rows, EachLane{});
}

template <class T>
WOOTZ_INLINE void transpose(Vec<T> (&rows)[lanes]) {
  detail::transpose_round<2>(rows, EachLane{});
  detail::transpose_round<1>(rows, EachLane{});
  if constexpr (lanes > 4) detail::transpose_round<4>(rows, EachLane{});
  if constexpr (lanes > 8) detail::transpose_round<8>(rows, EachLane{});
}

}  // namespace wootz::kernels
