#pragma once

#include <optional>

#include "compiler/ops/builder.hpp"

// The layers of a network, with PyTorch's meaning and layouts. Only float32 (and what widens to it) reaches
// the Conv and Attention primitives; other dtypes are spelled out with Matmul.

namespace wootz::ops {

using OptionalValue = std::optional<Value>;

Value relu(Value x);
Value sigmoid(Value x);
Value silu(Value x);
Value gelu(Value x);
Value gelu_tanh(Value x);
Value softmax(Value x, int axis);
// Gives zeros, not NaN, where a whole row is -inf.
Value safe_softmax(Value x, int axis);
Value log_softmax(Value x, int axis);

// These two normalise over the last `axes` axes.
Value layer_norm(Value x, int axes, OptionalValue weight, OptionalValue bias, double epsilon);
Value rms_norm(Value x, int axes, OptionalValue weight, double epsilon);
// With running statistics, over axis 1.
Value batch_norm(Value x, Value mean, Value variance, OptionalValue weight, OptionalValue bias,
                 double epsilon);
// The same three with an epsilon of rank 0, in the dtype of widen(x).
Value layer_norm(Value x, int axes, OptionalValue weight, OptionalValue bias, Value epsilon);
Value rms_norm(Value x, int axes, OptionalValue weight, Value epsilon);
Value batch_norm(Value x, Value mean, Value variance, OptionalValue weight, OptionalValue bias,
                 Value epsilon);

// As torch.matmul: vectors are allowed and batch axes broadcast.
Value matmul(Value a, Value b);
// x weight^T + bias
Value linear(Value x, Value weight, OptionalValue bias);

// x [n, channels, h, w] and weight [filters, channels / groups, window.extent...].
Value conv2d(Value x, Value weight, OptionalValue bias, const Window& window, int64_t groups);

// As scaled_dot_product_attention: [batch..., heads, length, depth] in and out. A bool mask keeps where it is
// true, and a float mask is added. Keys and values may have fewer heads than queries.
Value attention(Value q, Value k, Value v, OptionalValue mask, double scale, bool causal);

}  // namespace wootz::ops
