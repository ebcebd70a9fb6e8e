#pragma once

#include <array>
#include <span>
#include <vector>

#include "language/engine/speculation/hit_rate.hpp"
#include "language/engine/speculation/step_cost.hpp"
#include "language/tokenizer/token.hpp"

namespace wootz::language {

// Guesses that a text goes on as it did after the longest earlier copy of its last tokens. It learns how far
// to trust a match of each length from every token, whether or not that was drafted.
class NgramGuesser {
 public:
  // Takes in the tokens that have come since the last call.
  void follow(std::span<const Token> tokens);
  // That the next token is the one guessed.
  double chance() const { return length_ == 0 ? 0 : rates_[rate_index(length_)].value(); }
  // As many tokens as pay, and at most `limit`.
  std::vector<Token> draft(std::span<const Token> tokens, size_t limit, StepYield& yield) const;

 private:
  static size_t rate_index(size_t length);
  void find_match(std::span<const Token> tokens);

  size_t followed_ = 0;
  // The last `length_` tokens also stand before the position `source_`.
  size_t source_ = 0;
  size_t length_ = 0;
  // Where the last long match broke off. An edited text tends to resume near there.
  size_t anchor_ = SIZE_MAX;
  // For matches of 1, 2, 3, 4, up to 7, up to 15, and more tokens.
  std::array<HitRate, 7> rates_ = {0.1, 0.2, 0.35, 0.5, 0.6, 0.75, 0.9};
};

}  // namespace wootz::language
