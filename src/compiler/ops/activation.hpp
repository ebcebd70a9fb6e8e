#pragma once

#include "compiler/ops/builder.hpp"

// The less common activations, with PyTorch's meaning. The common ones are in nn_ops.hpp.

namespace wootz::ops {

// `high` wins where the bounds cross, and NaN passes through.
Value clamp(Value x, double low, double high);
// x where it is positive, else x * slope.
Value leaky_relu(Value x, Value slope);
// scale * x where x is positive, else scale * alpha * expm1(input_scale * x).
Value elu(Value x, double alpha, double scale, double input_scale);
// log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold.
Value softplus(Value x, double beta, double threshold);
Value mish(Value x);
Value log_sigmoid(Value x);
Value hard_sigmoid(Value x);
Value hard_swish(Value x);

// x * factor, and no operation for a factor of 1.
Value scaled(Value x, double factor);

}  // namespace wootz::ops
