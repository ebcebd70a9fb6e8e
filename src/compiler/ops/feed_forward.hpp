#pragma once

#include <functional>

#include "compiler/ops/builder.hpp"

// The feed-forward block of a transformer, dense or as a mixture of experts.

namespace wootz::ops {

// The layers are functions, since their weights may be dense, quantised, or one for each expert.
struct GatedFeedForward {
  using Layer = std::function<Value(Value)>;
  Layer gate;
  Layer activation;
  Layer up;
  Layer down;

  // down(activation(gate(x)) * up(x))
  Value operator()(Value x) const;
};

// The experts that each token uses.
struct Routing {
  Value experts;  // int64 [tokens, count], from the highest score down. Of equal scores, the first wins.
  Value weights;  // [tokens, count, 1]: the softmax of their scores.
};

// `scores` is [tokens, experts]. Throws Error if there are fewer experts than `count`.
Routing route_to_experts(Value scores, int64_t count);
// Multiplies [tokens, count, width] by the element of `scales`, [experts], that belongs to each expert.
Value scale_by_expert(Value x, Value scales, const Routing& routing);
// The weighted sum of the experts' results: [tokens, count, width] to [tokens, width].
Value combine_experts(Value results, const Routing& routing);

}  // namespace wootz::ops
