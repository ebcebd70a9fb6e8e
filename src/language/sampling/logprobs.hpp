#pragma once

#include "language/tokenizer/tokenizer.hpp"
#include "wootz/reply.hpp"

namespace wootz::language {

inline constexpr int64_t most_logprobs = 100;

// What to take from a logit for its log-probability.
double log_sum_exp(std::span<const float> logits);

// Those of the chosen token, and of the `count` likeliest.
Logprobs find_logprobs(std::span<const float> logits, Token chosen, int64_t count,
                       const Tokenizer& tokenizer);

}  // namespace wootz::language
