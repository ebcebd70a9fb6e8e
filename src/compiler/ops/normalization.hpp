#pragma once

#include "compiler/ops/distance.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

// Norms by the statistics of groups and of a batch. The others are in nn.hpp. Channels are along axis 1, and
// statistics are dead code unless they are used.
namespace wootz::ops {

// Over the last axes of a widened tensor.
struct Moments {
  Moments(Value x, int axes)
      : x(x),
        axes(last_axes(axes)),
        mean(ops::mean(x, this->axes, false)),
        variance(ops::variance(x, this->axes, 0, false)) {}

  Value unbiased_variance() const { return ops::variance(x, axes, 1, false); }

  Value x;
  std::vector<int> axes;
  Value mean;
  Value variance;
};

// What a norm multiplies by.
inline Value inverse_deviation(Value variance, double epsilon) { return rsqrt(variance + epsilon); }

// A running statistic, moved towards the one that a batch has.
inline Value moving_average(Value running, Value seen, double momentum) {
  return seen * momentum + convert(running, seen.dtype()) * (1 - momentum);
}

namespace detail {

inline Value scaled_by_channel(Value x, OptionalValue weight, OptionalValue bias, DType dtype) {
  Shape per_channel(x.rank(), 1);
  per_channel[1] = x.extent(1);
  if (weight) x = x * reshape(convert(*weight, x.dtype()), per_channel);
  if (bias) x = x + reshape(convert(*bias, x.dtype()), per_channel);
  return convert(x, dtype);
}

}  // namespace detail

struct Normalized {
  Value result;
  Value rows;  // The input, widened and arranged so that each statistic is of its last `axes` axes.
  int axes = 1;

  Moments moments() const { return {rows, axes}; }
};

// The statistics are [batch, groups]. With a group for each channel, it is an instance norm.
inline Normalized group_norm(Value x, const Size& groups, OptionalValue weight, OptionalValue bias,
                             double epsilon) {
  const Size channels = floor_divide(x.extent(1), groups);
  const Size area = product(spatial(x.shape(), x.rank() - 2));
  const Value rows = reshape(widen(x), {x.extent(0), groups, channels * area});
  const Value normal = reshape(layer_norm(rows, 1, {}, {}, epsilon), x.shape());
  return {detail::scaled_by_channel(normal, weight, bias, x.dtype()), rows};
}

// By the statistics of this batch, one for each channel.
inline Normalized training_batch_norm(Value x, OptionalValue weight, OptionalValue bias, double epsilon) {
  const Value by_channel = transpose(widen(x), 0, 1);
  const int axes = x.rank() - 1;
  const Value normal = transpose(layer_norm(by_channel, axes, {}, {}, epsilon), 0, 1);
  return {detail::scaled_by_channel(normal, weight, bias, x.dtype()), by_channel, axes};
}

// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta. Of an even number, one more is
// after the channel than before it.
inline Value local_response_norm(Value x, int64_t size, double alpha, double beta, double bias) {
  const Value v = move_axis(widen(x), 1, -1);
  const Value windows = sliding_windows(v * v, {{.extent = size, .padding = Padding::split(size - 1, true)}});
  const Value base = mean(windows, {-1}, false) * alpha + bias;
  return move_axis(convert(v * pow(base, like(base, -beta)), x.dtype()), -1, 1);
}

// With a norm of 1 along an axis, or zeros where all are. The largest element is divided out first, so that
// no power overflows or vanishes.
inline Value unit_norm(Value x, double order, int axis) {
  const Value largest = reduce(ScalarOp::max, abs(widen(x)), {axis}, true);
  const Value v = widen(x) / select(equals(largest, 0) | is_infinite(largest), 1, largest);
  return convert(v / select(equals(largest, 0), 1, vector_norm(v, order, {axis}, true)), x.dtype());
}

// Both are widened.
struct NormalizedWeight {
  Value weight;
  Value norm;
};

// length * direction / |direction|, with a norm for each position along an axis, or one for all.
inline NormalizedWeight weight_norm(Value direction, Value length, std::optional<int> axis) {
  const Value v = widen(direction);
  std::vector<int> others = all_axes(v.rank());
  if (axis) std::erase(others, *axis);
  const Value norm = vector_norm(v, 2, others, true);
  return {v * (convert(length, v.dtype()) / norm), norm};
}

}  // namespace wootz::ops
