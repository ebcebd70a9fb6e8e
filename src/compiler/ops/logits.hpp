#pragma once

#include "compiler/ops/builder.hpp"

// What a language model does with its logits.

namespace wootz::ops {

// cap * tanh(x / cap)
Value soft_cap(Value x, double cap);

// The argmax of [1, vocabulary] logits, as int64 [1]. It is the first of several that tie, and -1 if the
// highest logit is not finite.
Value greedy_token(Value logits);

}  // namespace wootz::ops
