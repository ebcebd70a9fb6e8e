#pragma once

#include "compiler/cuda/kernels/types.hpp"

// The few consecutive elements that one thread works on. The names are those of
// compiler/cpu/kernels/vector.hpp, so that the same elementwise code serves both.
namespace wootz::kernels {

// One with a single lane stands for the same value in any number of lanes.
template <class T, int lanes = 1>
struct Vec {
  T lane[lanes];

  WOOTZ_INLINE T operator[](int index) const { return lane[lanes == 1 ? 0 : index]; }
};

// How many lanes take part in a load or a store. The other lanes touch no memory, and load zero.
template <int width>
struct All {
  static constexpr int lanes = width;
  static constexpr int count = width;
};
template <int width>
struct Some {
  static constexpr int lanes = width;
  int count;  // From 0 to `lanes`.
};

// The vector whose lane i is value(i).
template <int lanes, class Value>
WOOTZ_INLINE auto make_vector(Value value) {
  Vec<decltype(value(0)), lanes> v;
#pragma unroll
  for (int i = 0; i < lanes; ++i) v.lane[i] = value(i);
  return v;
}

template <class T>
WOOTZ_INLINE Vec<T> splat(T value) {
  return {{value}};
}

// An exact literal: T's bits are the low bits of the pattern.
template <class T>
WOOTZ_INLINE Vec<T> from_bits(u64 pattern) {
  T value;
  memcpy(&value, &pattern, sizeof value);
  return {{value}};
}

template <class Count>
WOOTZ_INLINE Vec<i64, Count::lanes> count_from(Index first, Index step, Count /*n*/) {
  return make_vector<Count::lanes>([&](int lane) { return first + lane * step; });
}

// An address that is a multiple of its vector's size, or of 16 bytes if that is less.
template <class T>
struct Aligned {
  T* address;
};
template <class T>
WOOTZ_INLINE Aligned<T> aligned(T* address) {
  return {address};
}

namespace detail {

// The type that moves this many bytes in one instruction.
template <int bytes>
WOOTZ_INLINE auto word_of() {
  if constexpr (bytes >= 16) {
    return uint4{};
  } else if constexpr (bytes == 8) {
    return uint2{};
  } else if constexpr (bytes == 4) {
    return u32{};
  } else if constexpr (bytes == 2) {
    return u16{};
  } else {
    return u8{};
  }
}

template <class Value>
struct Words {
  using Word = decltype(word_of<sizeof(Value)>());
  static constexpr int count = sizeof(Value) / sizeof(Word);
  Word word[count];
};

template <class Word>
WOOTZ_INLINE void put(Word* destination, Word word) {
  *destination = word;
}
// Left to itself, NVRTC often makes four stores of this.
WOOTZ_INLINE void put(uint4* destination, uint4 word) {
  if (!__isGlobal(destination)) return put<uint4>(destination, word);
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(destination), "r"(word.x), "r"(word.y),
               "r"(word.z), "r"(word.w)
               : "memory");
}

}  // namespace detail

template <class T, class Count>
WOOTZ_INLINE Vec<T, Count::lanes> load_strided(const T* source, Index stride, Count n) {
  return make_vector<Count::lanes>([&](int lane) { return lane < n.count ? source[lane * stride] : T{}; });
}
template <int stride, class T, class Count>
WOOTZ_INLINE Vec<T, Count::lanes> load_every(const T* source, Count n) {
  return load_strided(source, stride, n);
}
template <class T, class Count>
WOOTZ_INLINE Vec<T, Count::lanes> load(const T* source, Count n) {
  return load_strided(source, 1, n);
}
template <class T, class Count>
WOOTZ_INLINE auto load(Aligned<T> source, Count n) {
  using Result = decltype(load(source.address, n));
  using Words = detail::Words<Result>;
  if (n.count < Count::lanes) return load(source.address, n);
  Words words;
#pragma unroll
  for (int i = 0; i < Words::count; ++i)
    words.word[i] = reinterpret_cast<const typename Words::Word*>(source.address)[i];
  return bit_cast<Result>(words);
}

template <class T, int lanes, class Count>
WOOTZ_INLINE void store_strided(T* destination, Index stride, Vec<T, lanes> v, Count n) {
#pragma unroll
  for (int lane = 0; lane < Count::lanes; ++lane) {
    if (lane < n.count) destination[lane * stride] = v[lane];
  }
}
template <class T, int lanes, class Count>
WOOTZ_INLINE void store(T* destination, Vec<T, lanes> v, Count n) {
  store_strided(destination, 1, v, n);
}
template <class T, int lanes, class Count>
WOOTZ_INLINE void store(Aligned<T> destination, Vec<T, lanes> v, Count n) {
  using Words = detail::Words<Vec<T, Count::lanes>>;
  if (n.count < Count::lanes) return store(destination.address, v, n);
  const auto words = bit_cast<Words>(make_vector<Count::lanes>([&](int lane) { return v[lane]; }));
#pragma unroll
  for (int i = 0; i < Words::count; ++i)
    detail::put(reinterpret_cast<typename Words::Word*>(destination.address) + i, words.word[i]);
}

}  // namespace wootz::kernels
