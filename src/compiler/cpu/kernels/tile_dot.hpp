#pragma once

#include "compiler/cpu/kernels/scalar_ops.hpp"
#include "compiler/cpu/kernels/vector/bytes.hpp"

// How the register tile multiplies a 32-bit word of each column by one of a row, for each type of panel.
namespace wootz::kernels {

// Consecutive elements of depth, which share a lane.
struct Pair {
  bf16 elements[2];
};
struct CodeQuad {
  u8 codes[4];
};

// The same bytes with no scales, whose sums stay int32.
struct ByteQuad : CodeQuad {};
// Of a panel that is multiplied and summed in T. A column of 8 bytes counts as two.
template <class T>
struct WordOf {
  u32 bits;
};

WOOTZ_INLINE const Pair* as_pairs(const bf16* elements) { return reinterpret_cast<const Pair*>(elements); }

// Whether a tile converts elements of this type to float32.
template <class T>
inline constexpr bool is_widened = sizeof(T) < sizeof(f32);

#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
inline constexpr bool has_pair_dot = true;
#else
inline constexpr bool has_pair_dot = false;
#endif

#if defined(__AVX512VNNI__) || (defined(WOOTZ_AVX2) && defined(__AVXVNNI__)) || defined(__ARM_FEATURE_DOTPROD)
inline constexpr bool has_quad_dot = true;
#else
inline constexpr bool has_quad_dot = false;
#endif

WOOTZ_INLINE Raw<u32> load_words(const void* source) {
  Raw<u32> words;
  __builtin_memcpy(&words, source, sizeof(words));
  return words;
}

WOOTZ_INLINE Raw<u32> repeat_word(const void* source) {
  u32 word;
  __builtin_memcpy(&word, source, sizeof(word));
  return broadcast(word);
}

// A step of depth has `phases`. In each, add() takes what column() and row() give. Where `has_matrix` is set,
// add_matrices() multiplies two rows by two columns over two steps, with the same results.
//
// Arm's instructions are volatile, or Clang hoists their loads until the sums no longer fit in registers.
//
// This one is for panels that hold a single element in each lane, and widens it. Rows are float32.
template <class Right>
struct Dot {
  using Left = f32;
  using Sum = Raw<f32>;
  static constexpr int phases = 1;
  static constexpr bool has_matrix = false;

  static WOOTZ_INLINE Raw<f32> column(const Right* right, int /*phase*/) {
    return convert<f32>(load(right, All{})).raw;
  }
  static WOOTZ_INLINE Raw<f32> row(const Left* left, int /*phase*/) { return broadcast(*left); }
  static WOOTZ_INLINE Sum add(Sum sum, Raw<f32> row, Raw<f32> column) {
    return isa::fma<f32>(row, column, sum);
  }
};

// The instructions take subnormal numbers as zeros.
template <>
struct Dot<Pair> {
  using Left = Pair;
  using Sum = Raw<f32>;
  static constexpr int phases = has_pair_dot ? 1 : 2;

  static WOOTZ_INLINE Raw<u32> column(const Pair* right, int phase) { return part(load_words(right), phase); }
  // Pinned, or the compiler splits the pair before it is broadcast, in scalar registers.
  static WOOTZ_INLINE Raw<u32> row(const Left* left, int phase) {
    return part(isa::pinned(repeat_word(left)), phase);
  }
  static WOOTZ_INLINE Sum add(Sum sum, Raw<u32> row, Raw<u32> column) {
#ifdef __AVX512BF16__
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(row), "v"(column));
    return sum;
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
    asm volatile("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(row), "w"(column));
    return sum;
#else
    return isa::fma<f32>(bit_cast<Sum>(row), bit_cast<Sum>(column), sum);
#endif
  }

#ifdef __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
  static constexpr bool has_matrix = true;
  static WOOTZ_INLINE Sum add_matrices(Sum sums, Raw<u32> rows, Raw<u32> columns) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(rows), "w"(columns));
    return sums;
  }
#else
  static constexpr bool has_matrix = false;
#endif

 private:
  static WOOTZ_INLINE Raw<u32> part(Raw<u32> pairs, int phase) {
    if (has_pair_dot) return pairs;
    return phase == 0 ? pairs << 16 : pairs & 0xffff0000;
  }
};

// int8 weights by uint8 codes, which store_codes() puts in the form that suits the target. Without an
// instruction for bytes that is 16 bits each, since x86's product of bytes would saturate.
template <>
struct Dot<CodeQuad> {
  using Left = CodeQuad;
  using Sum = Raw<i32>;
  static constexpr int phases = has_quad_dot ? 1 : 2;
  static constexpr int code_bytes = phases;
  // What is taken off a code as it is stored.
#ifdef __ARM_FEATURE_DOTPROD
  static constexpr int code_offset = 128;
#else
  static constexpr int code_offset = 0;
#endif

  // From the low byte of each lane.
  static WOOTZ_INLINE void store_codes(u8* destination, Raw<u32> codes) {
    if constexpr (has_quad_dot) {
      store(destination, {lane_cast<u8>(codes ^ code_offset)}, All{});
    } else {
      const Raw<u16> halves = even_first(lane_cast<u16>(codes & 0xff), EachLane{});
      __builtin_memcpy(destination, &halves, sizeof(halves));
    }
  }

  static WOOTZ_INLINE Raw<u32> column(const CodeQuad* right, int phase) {
    if (has_quad_dot) return load_words(right);
    const auto pairs = bit_cast<Raw<u16, 2 * lanes>>(load_words(right));
    return bit_cast<Raw<u32>>(bit_cast<Raw<i16, 2 * lanes>>(phase == 0 ? pairs << 8 : pairs) >> 8);
  }
  static WOOTZ_INLINE Raw<u32> row(const Left* left, int phase) { return repeat_word(left + phase); }
  static WOOTZ_INLINE Sum add(Sum sum, Raw<u32> row, Raw<u32> column) {
#ifdef __AVX512VNNI__
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(column));
#elif defined(WOOTZ_AVX2) && defined(__AVXVNNI__)
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(row), "x"(column));
#elif defined(WOOTZ_AVX512) || defined(WOOTZ_AVX2)
    Sum products;
    asm("vpmaddwd %2, %1, %0" : "=v"(products) : "v"(row), "v"(column));
    sum = isa::pinned(sum + products);
#elif defined(__ARM_FEATURE_DOTPROD)
    asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(row), "w"(column));
#elif defined(__aarch64__)
    using Halves = Raw<u16, 2 * lanes>;
    asm("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(bit_cast<Halves>(row) * bit_cast<Halves>(column)));
#else
    asm("pmaddwd %1, %0" : "+x"(row) : "x"(column));
    sum = isa::pinned(sum + bit_cast<Sum>(row));
#endif
    return sum;
  }

#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_MATMUL_INT8)
  static constexpr bool has_matrix = true;
  static WOOTZ_INLINE Sum add_matrices(Sum sums, Raw<u32> rows, Raw<u32> columns) {
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
    return sums;
  }
#else
  static constexpr bool has_matrix = false;
#endif

 private:
  // Each four become the first, third, second and fourth.
  template <int... lane>
  static WOOTZ_INLINE Raw<u16> even_first(Raw<u16> codes, LaneList<lane...> /*each*/) {
    return __builtin_shufflevector(codes, codes, (lane / 4 * 4 + lane % 2 * 2 + lane % 4 / 2)...);
  }
};

template <>
struct Dot<ByteQuad> : Dot<CodeQuad> {};

template <class T>
struct Dot<WordOf<T>> {
  using Left = T;
  using Term = Choose<is_floating<T>, T, Unsigned<T>>;  // Integers wrap.
  using Sum = Raw<Term, sizeof(Raw<u32>) / sizeof(T)>;
  static constexpr int phases = 1;
  static constexpr bool has_matrix = false;

  static WOOTZ_INLINE Sum column(const WordOf<T>* right, int /*phase*/) {
    return bit_cast<Sum>(load_words(right));
  }
  // Subtracting zero broadcasts, and keeps the sign of a zero.
  static WOOTZ_INLINE Sum row(const Left* left, int /*phase*/) { return static_cast<Term>(*left) - Sum{}; }
  static WOOTZ_INLINE Sum add(Sum sum, Sum row, Sum column) {
    if constexpr (is_floating<T>) {
#if defined(WOOTZ_AVX512) || defined(WOOTZ_AVX2)
      asm("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(column));
      return sum;
#elif defined(__aarch64__)
      asm("fmla %0.2d, %1.2d, %2.2d" : "+w"(sum) : "w"(row), "w"(column));
      return sum;
#endif
    }
    return sum + row * column;
  }
};

}  // namespace wootz::kernels
