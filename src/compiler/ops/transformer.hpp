#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// The layers of a transformer, over the Attention primitive.
namespace wootz::ops {

// As attention(), with a scale of 1 / sqrt(depth), whose depth may be dynamic.
inline Value scaled_attention(Value q, Value k, Value v, OptionalValue mask, bool causal) {
  const Size& depth = q.extent(-1);
  if (depth.is_static())
    return attention(q, k, v, mask, 1 / std::sqrt(static_cast<double>(depth.value())), causal);
  // The primitive's scale is a constant, so the queries take that of a dynamic head size.
  const Value wide = widen(q);
  const Value root = sqrt(size_as(q.builder(), depth, wide.dtype()));
  return convert(attention(wide / root, widen(k), widen(v), mask, 1, causal), q.dtype());
}

// Of a linear layer or a norm.
struct WeightAndBias {
  Value weight;
  Value bias;
};

struct MultiHeadAttention {
  int64_t width = 0;
  int64_t heads = 0;
  WeightAndBias inputs;  // The projections of queries, keys and values, stacked in that order.
  WeightAndBias output;
  OptionalValue
      visible;  // Which keys each query sees: a bool that broadcasts to [batch, heads, queries, keys].
};

struct Attended {
  Value output;
  Value weights;  // [batch, heads, queries, keys]. It is dead code unless the model uses it.
};

// The operands are [batch, length, width]. A query that sees no key gives NaN, where attention() gives zeros.
inline Attended multi_head_attention(Value query, Value key, Value value, const MultiHeadAttention& layer) {
  const auto& [width, heads, inputs, output, visible] = layer;
  require(heads > 0 && width % heads == 0, "{} heads do not divide a width of {}", heads, width);
  const int64_t depth = width / heads;
  std::vector<Value> split;
  const auto next_third = [&](Value stacked) {
    require(stacked.rank() > 0 && stacked.extent(0) == 3 * layer.width,
            "{} is not three projections to a width of {}", stacked.type(), layer.width);
    return slice(stacked, 0, std::ssize(split) * layer.width, layer.width);
  };
  for (const Value x : {query, key, value}) {
    require(x.rank() == 3, "it is supported only with a batch of sequences");
    const Value projected = linear(x, next_third(inputs.weight), next_third(inputs.bias));
    split.push_back(transpose(reshape(projected, {x.extent(0), x.extent(1), heads, depth}), 1, 2));
  }
  const double scale = 1 / std::sqrt(static_cast<double>(depth));
  Value mixed = attention(split[0], split[1], split[2], visible, scale, false);
  Value scores = matmul(widen(split[0]), transpose(widen(split[1]), 2, 3)) * scale;
  if (visible) {
    scores = select(*visible, scores, -HUGE_VAL);
    mixed = select(reduce(ScalarOp::max, *visible, {visible->rank() - 1}, true), mixed, NAN);
  }
  const Value merged = reshape(transpose(mixed, 1, 2), query.shape());
  return {linear(merged, output.weight, output.bias), softmax(scores, 3)};
}

struct EncoderLayer {
  MultiHeadAttention attention;
  WeightAndBias attention_norm;
  WeightAndBias up;
  Value (*activation)(Value) = relu;
  WeightAndBias down;
  WeightAndBias feed_forward_norm;
  double epsilon = 1e-5;
  bool norms_first = false;  // Of each block's input, and not of its sum with the residual.
};

// Self-attention, and then a feed-forward block, on [batch, length, width].
inline Value encoder_layer(Value input, const EncoderLayer& layer) {
  const auto attend = [&](Value x) { return multi_head_attention(x, x, x, layer.attention).output; };
  const auto feed_forward = [&](Value x) {
    return linear(layer.activation(linear(x, layer.up.weight, layer.up.bias)), layer.down.weight,
                  layer.down.bias);
  };
  const auto residual = [&](Value x, const auto& block, const WeightAndBias& scale) {
    const auto norm = [&](Value y) { return layer_norm(y, 1, scale.weight, scale.bias, layer.epsilon); };
    const auto add = [&](Value y) { return convert(widen(x) + widen(y), x.dtype()); };
    return layer.norms_first ? add(block(norm(x))) : norm(add(block(x)));
  };
  return residual(residual(input, attend, layer.attention_norm), feed_forward, layer.feed_forward_norm);
}

}  // namespace wootz::ops
