#pragma once

#include "base/dtype_limits.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/generator.hpp"
#include "compiler/ops/search.hpp"
#include "compiler/ops/sorting.hpp"

// Distributions, each a function of one draw, whose shape the result has. Those that take a `wide` dtype
// compute in float32 or float64, and leave rounding to the caller.
namespace wootz::ops {

inline void assert_of_all(Value holds, std::string_view message) {
  add_assertion(reduce_all(ScalarOp::min, holds), std::nullopt, message);
}

namespace detail {

// The lowest bits, at most 63, of the draw's first pair of words or of its second.
inline Value random_bits(const Draw& draw, size_t pair, int bits) {
  const Value low = draw.words[2 * pair];
  const Value both = bits > 32 ? draw.words[2 * pair + 1] * 0x1p32 + low : low;
  return both & low.builder().fill_integer(low.type(), INT64_MAX >> (63 - bits));
}

// Those bits as a fraction. Only AVX-512 converts vectors of int64, so few bits go through int32.
inline Value random_fraction(const Draw& draw, size_t pair, int bits, DType wide) {
  require(is_float(wide), "it draws floats, and cannot give {}", wide);
  const Value whole = random_bits(draw, pair, bits);
  return convert(bits < 32 ? convert(whole, DType::i32) : whole, wide) * std::ldexp(1.0, -bits);
}

// From 0 up to 1, which it never reaches.
inline Value unit_uniform(const Draw& draw, DType wide, size_t pair = 0) {
  return random_fraction(draw, pair, wide == DType::f64 ? 53 : 24, wide);
}

// Never 0 either, and finer near it, which lengthens the tails of what takes its logarithm.
inline Value open_uniform(const Draw& draw, DType wide) {
  const int bits = wide == DType::f64 ? 63 : 31;
  const Value x = random_fraction(draw, 0, bits, wide) + std::ldexp(0.5, -bits);
  return minimum(x, like(x, 1 - (wide == DType::f64 ? 0x1p-53 : 0x1p-24)));
}

// As float64, in which no weight is lost beside the others.
inline Value checked_weights(Value weights) {
  require(weights.rank() > 0, "the probabilities need an axis");
  const Value wide = convert(weights, DType::f64);
  const Value total = reduce(ScalarOp::add, select(wide < 0, NAN, wide), {-1}, false);
  assert_of_all((total > 0) & (total < INFINITY), "the probabilities are finite, not negative and not all 0");
  return wide;
}

}  // namespace detail

// From `low` up to `high`. What would round to `high` becomes `low`, as in PyTorch.
inline Value uniform(const Draw& draw, DType dtype, double low, double high) {
  const DType wide = wide_dtype(dtype);
  const Value unit = detail::unit_uniform(draw, wide);
  require(low <= high && std::isfinite(high - low) && fits(wide, high - low) && fits(dtype, low) &&
              fits(dtype, high),
          "{} cannot be drawn from {} up to {}", dtype, low, high);
  const Value x = convert(unit * (high - low) + low, dtype);
  return select(x < high, x, low);
}

// By the Box-Muller transform.
inline Value standard_normal(const Draw& draw, DType wide) {
  return sqrt(-2 * log(detail::open_uniform(draw, wide))) * cos(2 * pi * detail::unit_uniform(draw, wide, 1));
}

// Never 0.
inline Value standard_exponential(const Draw& draw, DType wide) {
  return -log(detail::open_uniform(draw, wide));
}

inline Value standard_cauchy(const Draw& draw, DType wide) {
  return tan(pi * (detail::open_uniform(draw, wide) - 0.5));
}

// The number of trials up to the first success, as float64.
inline Value geometric(const Draw& draw, double probability) {
  require(probability > 0 && probability < 1, "the probability must be between 0 and 1, not {}", probability);
  return pointwise(ScalarOp::ceil, {standard_exponential(draw, DType::f64) / -std::log1p(-probability)});
}

// As bool.
inline Value bernoulli_trials(const Draw& draw, Value probability) {
  const Value wide = widen(probability);
  assert_of_all((like(wide, 0) <= wide) & (wide <= like(wide, 1)), "probabilities are from 0 to 1");
  return detail::unit_uniform(draw, wide.dtype()) < wide;
}

// int64 from `low` up to `high`, which are int64 too.
inline Value uniform_integers(const Draw& draw, Value low, Value high) {
  const Value count = high - low;
  assert_of_all((low < high) & (count > 0), "the range to draw from has 1 to 2^63 - 1 integers");
  return low + pointwise(ScalarOp::fmod, {detail::random_bits(draw, 0, 63), count});
}

// Of 0, 1, 2... along the last axis, as int64.
inline Value permutation(const Draw& draw) {
  const Value keys = detail::random_bits(draw, 0, 63);
  return sorted_positions(keys, keys.extent(-1), false);
}

// Positions in each row of `weights`, as likely as their weights. The draw has a row of samples for each.
inline Value sample_with_replacement(const Draw& draw, Value weights) {
  const Value sums = scan(ScalarOp::add, detail::checked_weights(weights), -1);
  sums.builder().guard(less(0, sums.extent(-1)), "at least one category to draw from");
  const Value total = slice(sums, -1, sums.extent(-1) - 1, 1);
  return search_sorted(sums, detail::unit_uniform(draw, DType::f64) * total, true);
}

// The same where no position comes twice: the first to arrive, after waits whose rates are the weights. The
// draw has their shape.
inline Value sample_without_replacement(const Draw& draw, Value weights, const Size& count) {
  return top_k(detail::checked_weights(weights) / standard_exponential(draw, DType::f64), -1, count, true)
      .indices;
}

struct Dropout {
  Value result;
  Value kept;  // As bool, in the draw's shape.
};

// `ratio` is a float of rank 0. The draw may have the size 1 along axes that are dropped together.
inline Dropout dropout(const Draw& draw, Value x, Value ratio) {
  require(is_float(x.dtype()), "dropout needs floats, not {}", x.dtype());
  const Value share = convert(1 - convert(ratio, DType::f64), wide_dtype(x.dtype()));
  const Value kept = bernoulli_trials(draw, share);
  return {convert(widen(x) * select(kept, 1 / share, 0), x.dtype()), kept};
}

// Drops to the lower limit of SELU, and then restores a mean of 0 and a variance of 1.
inline Value alpha_dropout(const Draw& draw, Value x, double ratio) {
  constexpr double lowest = -1.7580993408473766;
  const Value wide = widen(x);
  const Value kept = bernoulli_trials(draw, x.builder().fill({wide.dtype()}, 1 - ratio));
  const double scale = ratio == 1 ? 0 : 1 / std::sqrt((lowest * lowest * ratio + 1) * (1 - ratio));
  const Value mask = convert(kept, wide.dtype());
  return convert((wide * mask + lowest * (1 - mask - ratio)) * scale, x.dtype());
}

}  // namespace wootz::ops
