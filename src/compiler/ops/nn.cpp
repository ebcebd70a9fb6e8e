// Activations and norms. The layers that contract are in contraction.cpp.

#include "compiler/ops/nn.hpp"

#include <cmath>
#include <numbers>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/window.hpp"

namespace wootz::ops {
namespace {

template <class Function>
Value widened(Value x, Function function) {
  return convert(function(widen(x)), x.dtype());
}

Value scale_and_shift(Value x, OptionalValue weight, OptionalValue bias) {
  if (weight) x = x * convert(*weight, x.dtype());
  return bias ? x + convert(*bias, x.dtype()) : x;
}

Value wide_literal(Value x, double value) { return x.builder().fill({wide_dtype(x.dtype()), {}}, value); }

Value rms_normalized(Value x, int axes, Value epsilon) {
  return x * rsqrt(mean(x * x, last_axes(axes), true) + epsilon);
}

Value normalised_exponentials(Value shifted, int axis) {
  const Value exponentials = exp(shifted);
  const Value sum = reduce(ScalarOp::add, exponentials, {axis}, true);
  return exponentials * (like(sum, 1) / sum);
}

}  // namespace

Value relu(Value x) { return maximum(x, like(x, 0)); }

Value sigmoid(Value x) {
  return widened(x, [](Value v) { return like(v, 1) / (exp(-v) + 1); });
}

Value silu(Value x) {
  return widened(x, [](Value v) { return v / (exp(-v) + 1); });
}

Value gelu(Value x) {
  return widened(x, [](Value v) { return v * 0.5 * (erf(v * (std::numbers::sqrt2 / 2)) + 1); });
}

Value gelu_tanh(Value x) {
  return widened(x, [](Value v) {
    const Value inner = (v + v * v * v * 0.044715) * std::sqrt(2 / std::numbers::pi);
    return v * 0.5 * (tanh(inner) + 1);
  });
}

Value softmax(Value x, int axis) {
  return widened(
      x, [&](Value v) { return normalised_exponentials(v - reduce(ScalarOp::max, v, {axis}, true), axis); });
}

Value safe_softmax(Value x, int axis) {
  return widened(x, [&](Value v) {
    const Value largest = reduce(ScalarOp::max, v, {axis}, true);
    const Value all_masked = equals(largest, -HUGE_VAL);
    return select(all_masked, like(v, 0), normalised_exponentials(v - largest, axis));
  });
}

Value log_softmax(Value x, int axis) {
  return widened(x, [&](Value v) {
    const Value shifted = v - reduce(ScalarOp::max, v, {axis}, true);
    Value sum = reduce(ScalarOp::add, exp(shifted), {axis}, true);
    // Along the last axis, PyTorch keeps the sum and its logarithm in the dtype of `x`.
    if (x.axis(axis) == x.rank() - 1) sum = convert(sum, x.dtype());
    return shifted - widen(log(sum));
  });
}

Value layer_norm(Value x, int axes, OptionalValue weight, OptionalValue bias, Value epsilon) {
  return widened(x, [&](Value v) {
    return scale_and_shift(rms_normalized(v - mean(v, last_axes(axes), true), axes, epsilon), weight, bias);
  });
}

Value rms_norm(Value x, int axes, OptionalValue weight, Value epsilon) {
  return widened(x, [&](Value v) { return scale_and_shift(rms_normalized(v, axes, epsilon), weight, {}); });
}

Value batch_norm(Value x, Value mean, Value variance, OptionalValue weight, OptionalValue bias,
                 Value epsilon) {
  require(x.rank() >= 2, "batch norm needs a channel axis, which {} lacks", x.type());
  return widened(x, [&](Value v) {
    const Value scale = scale_and_shift(rsqrt(convert(variance, v.dtype()) + epsilon), weight, {});
    const Value shift = scale_and_shift(-convert(mean, v.dtype()), scale, bias);
    Shape channels(v.rank(), 1);
    channels[1] = v.extent(1);
    return v * reshape(scale, channels) + reshape(shift, channels);
  });
}

Value layer_norm(Value x, int axes, OptionalValue weight, OptionalValue bias, double epsilon) {
  return layer_norm(x, axes, weight, bias, wide_literal(x, epsilon));
}

Value rms_norm(Value x, int axes, OptionalValue weight, double epsilon) {
  return rms_norm(x, axes, weight, wide_literal(x, epsilon));
}

Value batch_norm(Value x, Value mean, Value variance, OptionalValue weight, OptionalValue bias,
                 double epsilon) {
  return batch_norm(x, mean, variance, weight, bias, wide_literal(x, epsilon));
}

}  // namespace wootz::ops
