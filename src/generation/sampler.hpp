#pragma once

#include <random>
#include <span>
#include <vector>

#include "generation/token.hpp"

namespace wootz::generation {

// The steps apply in this order, and the defaults change nothing. A token that ties with one that is kept
// is kept too.
struct Sampling {
  // Divides the positive logits, and multiplies the negative ones, of the last `repeat_window` tokens.
  double repeat_penalty = 1;
  int64_t repeat_window = 64;
  // Divides every logit. Zero takes the likeliest token.
  double temperature = 1;
  // Keeps this many of the likeliest tokens. Zero keeps all.
  int64_t top_k = 0;
  // Keeps the fewest of the likeliest tokens that have this much of the probability.
  double top_p = 1;
  // Keeps the tokens that are at least this share as likely as the likeliest.
  double min_p = 0;
  uint64_t seed = 0;
};

// Picks tokens. The same settings and logits give the same tokens on every platform.
class Sampler {
 public:
  // Throws if a setting is out of range. The `suppressed` tokens are never picked.
  explicit Sampler(const Sampling& settings, std::span<const Token> suppressed = {});

  // `history` is the tokens so far, prompt included.
  Token sample(std::span<const float> logits, std::span<const Token> history = {});
  // Whether sample() always gives the first token with the highest logit, unless that is suppressed.
  bool is_greedy() const { return settings_.temperature == 0 && settings_.repeat_penalty == 1; }

 private:
  void load(std::span<const float> logits, std::span<const Token> history);
  float find_peaks();
  float top_k_floor();
  void gather(float floor);
  void weigh(float peak);
  int32_t top_p_floor();
  Token draw(int32_t floor);

  Sampling settings_;
  std::vector<Token> suppressed_;
  std::mt19937_64 random_;

  // Kept between calls only for their memory.
  std::vector<float> scores_;      // The logits, and after gather() those of the candidates. In whole blocks.
  std::vector<float> peaks_;       // The highest score of each block.
  std::vector<Token> candidates_;  // Empty if all tokens are.
  std::vector<int32_t> weights_;   // Integers, so that no sum depends on its order.
  std::vector<float> best_scores_;
  std::vector<int32_t> best_weights_;
};

}  // namespace wootz::generation
