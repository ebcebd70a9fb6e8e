#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// The less common activations, with PyTorch's meaning. The common ones are in nn.hpp.
namespace wootz::ops {
namespace detail {

inline Value log_one_plus_exp(Value x) { return log1p(exp(x)); }

}  // namespace detail

// x * factor, and no operation for a factor of 1.
inline Value scaled(Value x, double factor) { return factor == 1 ? x : x * factor; }

// `high` wins where the bounds cross, and NaN passes through.
inline Value clamp(Value x, double low, double high) {
  return minimum(maximum(x, like(x, low)), like(x, high));
}

// x where it is positive, else x * slope.
inline Value leaky_relu(Value x, Value slope) {
  const Value v = widen(x);
  return convert(select(v > 0, v, v * widen(slope)), x.dtype());
}

// scale * x where x is positive, else scale * alpha * expm1(input_scale * x).
inline Value elu(Value x, double alpha, double scale, double input_scale) {
  const Value v = widen(x);
  const Value negative = scaled(expm1(scaled(v, input_scale)), alpha * scale);
  return convert(select(v > 0, scaled(v, scale), negative), x.dtype());
}

// log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold.
inline Value softplus(Value x, double beta, double threshold) {
  const Value v = widen(x);
  const Value argument = scaled(v, beta);
  const Value soft = detail::log_one_plus_exp(argument);
  return convert(select(argument > threshold, v, beta == 1 ? soft : soft / like(v, beta)), x.dtype());
}

inline Value mish(Value x) {
  const Value v = widen(x);
  return convert(v * tanh(detail::log_one_plus_exp(v)), x.dtype());
}

inline Value log_sigmoid(Value x) {
  const Value v = widen(x);
  return convert(minimum(v, like(v, 0)) - detail::log_one_plus_exp(-abs(v)), x.dtype());
}

inline Value hard_sigmoid(Value x) {
  const Value v = widen(x);
  return convert(clamp(v + 3, 0, 6) / like(v, 6), x.dtype());
}

inline Value hard_swish(Value x) {
  const Value v = widen(x);
  return convert(v * clamp(v + 3, 0, 6) / like(v, 6), x.dtype());
}

// elu() with a slope of 1 on both sides of 0.
inline Value celu(Value x, double alpha) { return elu(x, alpha, 1, 1 / alpha); }

inline Value selu(Value x) { return elu(x, 1.6732632423543772, 1.0507009873554805, 1); }

// leaky_relu() with one slope, or one for each position along axis 1.
inline Value prelu(Value x, Value slopes) {
  Shape per_channel(x.rank(), 1);
  if (x.rank() > 1) per_channel[1] = product(slopes.shape());
  return leaky_relu(x, reshape(slopes, per_channel));
}

// `replacement` where x is not above `limit`, which has the dtype of widen(x).
inline Value threshold(Value x, Value limit, Value replacement) {
  return select(widen(x) <= limit, replacement, x);
}

// Zero within `limit` of zero. The soft one also moves the rest that far towards it.
inline Value hard_shrink(Value x, double limit) { return select(abs(x) <= like(x, limit), 0, x); }

inline Value soft_shrink(Value x, double limit) {
  return select(abs(x) <= like(x, limit), 0, select(x < 0, x + limit, x - limit));
}

// The first half of an axis, times the sigmoid of the second.
inline Value glu(Value x, int axis) {
  const Value v = widen(x);
  const Size half = floor_divide(v.extent(axis), 2);
  x.builder().guard_equal(2 * half, v.extent(axis), "the two halves of a gate and their axis");
  return convert(slice(v, axis, 0, half) * sigmoid(slice(v, axis, half, half)), x.dtype());
}

}  // namespace wootz::ops
