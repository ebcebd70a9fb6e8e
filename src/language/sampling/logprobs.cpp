#include "language/sampling/logprobs.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace wootz::language {

double log_sum_exp(std::span<const float> logits) {
  const float peak = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  return std::log(total) + peak;
}

Logprobs find_logprobs(std::span<const float> logits, Token chosen, int64_t count,
                       const Tokenizer& tokenizer) {
  const double offset = log_sum_exp(logits);
  require(std::isfinite(offset), "a logit is not finite; the model's weights may be damaged");
  const auto describe = [&](Token token) {
    return TokenLogprob{token, tokenizer.piece(token, true), static_cast<float>(logits[token] - offset)};
  };
  std::vector<Token> best;  // Sorted, with the first of equal tokens first.
  const auto is_likelier = [&](Token a, Token b) { return logits[a] > logits[b]; };
  for (Token token = 0; count > 0 && token < std::ssize(logits); ++token) {
    if (std::ssize(best) == count) {
      if (!is_likelier(token, best.back())) continue;
      best.pop_back();
    }
    best.insert(std::ranges::upper_bound(best, token, is_likelier), token);
  }
  Logprobs result = {describe(chosen)};
  std::ranges::transform(best, std::back_inserter(result.top), describe);
  return result;
}

}  // namespace wootz::language
