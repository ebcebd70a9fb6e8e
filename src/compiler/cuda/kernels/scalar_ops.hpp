#pragma once

#include "compiler/cuda/kernels/vector.hpp"

// One function for each ir::ScalarOp, under its name and with its meaning. Those of floats are CUDA's own,
// without its fast approximations.
namespace wootz::kernels {

namespace detail {

// Integers are computed unsigned, where overflow wraps.
template <class T>
WOOTZ_INLINE auto wrapping(T value) {
  if constexpr (is_floating<T>) {
    return value;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<u64>(value);
  } else {
    return static_cast<u32>(value);
  }
}

// Truncates, and sets the last bit if anything is lost. A 16-bit float then rounds as it would have from
// `value`.
WOOTZ_INLINE f32 round_to_odd(f64 value) {
  const auto nearest = static_cast<f32>(value);
  const f64 widened = nearest;
  const u32 truncated = __float_as_uint(nearest) - (::fabs(widened) > ::fabs(value) ? 1 : 0);
  return __uint_as_float(truncated | (widened != value ? 1 : 0));
}

template <class To, class From>
WOOTZ_INLINE To converted(From value) {
  if constexpr (same_type<To, From>) {
    return value;
  } else if constexpr (is_half<From>) {
    return converted<To>(widen(value));
  } else if constexpr (is_half<To> && same_type<From, f64>) {
    return narrow<To>(round_to_odd(value));
  } else if constexpr (is_half<To>) {
    return narrow<To>(converted<f32>(value));
  } else if constexpr (is_floating<From> && !is_floating<To> && !same_type<To, boolean>) {
    constexpr From limit = same_type<To, i64> || same_type<To, u8> ? 0x1p63 : 0x1p31;
    return static_cast<To>(static_cast<i64>(value > -limit && value < limit ? value : -limit));
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
WOOTZ_INLINE T magnitude(T value) {
  if constexpr (is_floating<T>) {
    return ::fabs(value);
  } else {
    return value > 0 || same_type<T, u8> ? value : static_cast<T>(0 - wrapping(value));
  }
}

// Never fused with a sum, since a value that is computed twice must be the same both times. In a softmax, the
// largest product would otherwise differ from itself.
template <class T>
WOOTZ_INLINE auto product(T a, T b) {
  if constexpr (same_type<T, f32>) {
    return __fmul_rn(a, b);
  } else if constexpr (same_type<T, f64>) {
    return __dmul_rn(a, b);
  } else {
    return wrapping(a) * wrapping(b);
  }
}

// An integer divisor of zero gives some value: generated code checks for it separately.
template <class T>
WOOTZ_INLINE T quotient(T a, T b) {
  if constexpr (is_floating<T>) {
    return a / b;
  } else {
    return b == 0 || (b == static_cast<T>(-1) && !same_type<T, u8>) ? static_cast<T>(0 - wrapping(a))
                                                                    : static_cast<T>(a / b);
  }
}

template <class T>
WOOTZ_INLINE T truncated_remainder(T a, T b) {
  if constexpr (is_floating<T>) {
    return ::fmod(a, b);
  } else {
    return b == 0 || (b == static_cast<T>(-1) && !same_type<T, u8>) ? T{0} : static_cast<T>(a % b);
  }
}

template <class T>
WOOTZ_INLINE T inverted(T value) {
  if constexpr (same_type<T, boolean>) {
    return !value;
  } else {
    return static_cast<T>(~value);
  }
}

}  // namespace detail

// Each is its name, and its value for one lane `a` or for `a` and `b`.
#define WOOTZ_UNARY(name, value)                     \
  template <class T, int lanes>                      \
  WOOTZ_INLINE Vec<T, lanes> name(Vec<T, lanes> v) { \
    return make_vector<lanes>([&](int lane) {        \
      const T a = v[lane];                           \
      return static_cast<T>(value);                  \
    });                                              \
  }
#define WOOTZ_BINARY(Result, name, value)                             \
  template <class T, int left, int right>                             \
  WOOTZ_INLINE auto name(Vec<T, left> v, Vec<T, right> w) {           \
    return make_vector<(left > right ? left : right)>([&](int lane) { \
      const T a = v[lane];                                            \
      const T b = w[lane];                                            \
      return static_cast<Result>(value);                              \
    });                                                               \
  }

WOOTZ_UNARY(copy, a)
WOOTZ_UNARY(neg, -detail::wrapping(a))
WOOTZ_UNARY(abs, detail::magnitude(a))
WOOTZ_UNARY(sqrt, ::sqrt(a))
WOOTZ_UNARY(exp, ::exp(a))
WOOTZ_UNARY(exp2, ::exp2(a))
WOOTZ_UNARY(expm1, ::expm1(a))
WOOTZ_UNARY(log, ::log(a))
WOOTZ_UNARY(log1p, ::log1p(a))
WOOTZ_UNARY(erf, ::erf(a))
WOOTZ_UNARY(tanh, ::tanh(a))
WOOTZ_UNARY(sin, ::sin(a))
WOOTZ_UNARY(cos, ::cos(a))
WOOTZ_UNARY(floor, ::floor(a))
WOOTZ_UNARY(ceil, ::ceil(a))
WOOTZ_UNARY(round, ::rint(a))
WOOTZ_UNARY(trunc, ::trunc(a))
WOOTZ_UNARY(bit_not, detail::inverted(a))

WOOTZ_BINARY(T, add, detail::wrapping(a) + detail::wrapping(b))
WOOTZ_BINARY(T, sub, detail::wrapping(a) - detail::wrapping(b))
WOOTZ_BINARY(T, mul, detail::product(a, b))
WOOTZ_BINARY(T, div, detail::quotient(a, b))
WOOTZ_BINARY(T, fmod, detail::truncated_remainder(a, b))
WOOTZ_BINARY(T, hypot, ::hypot(a, b))
WOOTZ_BINARY(T, pow, ::pow(a, b))
// Of equal operands, such as the two zeros, both give the first.
WOOTZ_BINARY(T, min, b != b || b < a ? b : a)
WOOTZ_BINARY(T, max, b != b || a < b ? b : a)
WOOTZ_BINARY(T, bit_and, a& b)
WOOTZ_BINARY(T, bit_or, a | b)
WOOTZ_BINARY(T, bit_xor, a ^ b)
WOOTZ_BINARY(boolean, eq, a == b)
WOOTZ_BINARY(boolean, ne, a != b)
WOOTZ_BINARY(boolean, lt, a < b)
WOOTZ_BINARY(boolean, le, a <= b)

// The idioms of compiler/codegen/idioms.hpp, which a GPU has no quicker form of.
WOOTZ_UNARY(exp_of_minus_plus_one, ::exp(-a) + 1)
WOOTZ_UNARY(rough_exp, ::exp(a))
WOOTZ_UNARY(rough_erf, ::erf(a))
WOOTZ_UNARY(rough_tanh, ::tanh(a))
WOOTZ_UNARY(shorten_nans, a)
WOOTZ_UNARY(round_to_bf16, widen(narrow<bf16>(a)))

#undef WOOTZ_UNARY
#undef WOOTZ_BINARY

template <int lanes>
WOOTZ_INLINE Vec<bf16, lanes> upper_halves(Vec<f32, lanes> v) {
  return make_vector<lanes>([&](int lane) { return static_cast<bf16>(__float_as_uint(v[lane]) >> 16); });
}

template <class To, class From, int lanes>
WOOTZ_INLINE Vec<To, lanes> convert(Vec<From, lanes> v) {
  return make_vector<lanes>([&](int lane) { return detail::converted<To>(v[lane]); });
}

template <int lanes>
WOOTZ_INLINE Vec<bf16, lanes> rough_bf16(Vec<f32, lanes> v) {
  return convert<bf16>(v);
}

template <class To, int lanes>
WOOTZ_INLINE Vec<To, lanes> nearest_byte(Vec<f32, lanes> v) {
  return convert<To>(round(v));
}

template <class T, int a, int b, int c>
WOOTZ_INLINE auto select(Vec<boolean, a> condition, Vec<T, b> if_true, Vec<T, c> if_false) {
  return make_vector<greatest(a, greatest(b, c))>(
      [&](int lane) { return condition[lane] ? if_true[lane] : if_false[lane]; });
}

}  // namespace wootz::kernels
