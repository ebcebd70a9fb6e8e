#pragma once

#include <bit>

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// Small codes that are packed along the last axis, with the low digits and the low bits first.
namespace wootz::ops {

// Each `digits` codes are one number in that radix, and the numbers' bits follow each other through the
// words.
struct Packing {
  int64_t radix = 2;
  int digits = 1;
  int number_bits = 1;
  int word_bits = 8;

  Size words(const Size& codes) const {
    return ceil_divide(ceil_divide(codes, digits) * number_bits, word_bits);
  }
};

inline Packing packing_of(int64_t radix, int64_t digits, int word_bits) {
  require(radix >= 2 && radix <= 256 && digits >= 1, "it cannot pack groups of {} in the radix {}", digits,
          radix);
  int64_t numbers = 1;
  for (int64_t i = 0; i < digits; ++i) {
    require(numbers <= INT64_MAX / radix, "{} digits in the radix {} do not fit an int64", digits, radix);
    numbers *= radix;
  }
  return {radix, static_cast<int>(digits),
          static_cast<int>(std::bit_width(static_cast<uint64_t>(numbers - 1))), word_bits};
}

namespace detail {

inline Value place_values(Builder& builder, int64_t radix, int digits) {
  const Array powers = Array::allocate(DType::i64, {digits});
  const std::span<int64_t> elements = powers.mutable_elements<int64_t>();
  for (int i = 0; i < digits; ++i) elements[i] = i == 0 ? 1 : elements[i - 1] * radix;
  return builder.constant("", powers);
}

// The first `count` digits of a row of int64.
inline Value split_digits(Value numbers, int64_t radix, int digits, const Size& count) {
  const Value shifted = unsqueeze(numbers, numbers.rank()) / place_values(numbers.builder(), radix, digits);
  const Value all = pointwise(ScalarOp::fmod, {shifted, like(shifted, static_cast<double>(radix))});
  return slice(reshape(all, joined(without_last(numbers.shape()), {numbers.extent(-1) * digits})), -1, 0,
               count);
}

// The reverse. The last number may lack digits.
inline Value join_digits(Value all, int64_t radix, int digits) {
  const Size count = ceil_divide(all.extent(-1), digits);
  Shape after(all.rank());
  after.back() = count * digits - all.extent(-1);
  const Value groups =
      reshape(pad(all, Shape(all.rank()), after), joined(without_last(all.shape()), {count, digits}));
  return reduce(ScalarOp::add, groups * place_values(all.builder(), radix, digits), {-1}, false);
}

}  // namespace detail

// These two take any integers that are not negative, and give int64.
inline Value pack_codes(Value codes, const Packing& packing) {
  const Value numbers = detail::join_digits(convert(codes, DType::i64), packing.radix, packing.digits);
  const Value bits =
      detail::split_digits(numbers, 2, packing.number_bits, numbers.extent(-1) * packing.number_bits);
  return detail::join_digits(bits, 2, packing.word_bits);
}

inline Value unpack_codes(Value words, const Packing& packing, const Size& count) {
  words.builder().guard_equal(words.extent(-1), packing.words(count),
                              "the number of words, and that which the codes take");
  const Size used = ceil_divide(count, packing.digits) * packing.number_bits;
  const Value bits = detail::split_digits(convert(words, DType::i64), 2, packing.word_bits, used);
  return detail::split_digits(detail::join_digits(bits, 2, packing.number_bits), packing.radix,
                              packing.digits, count);
}

}  // namespace wootz::ops
