#include "language/engine/speculation/ngram_guesser.hpp"

#include <algorithm>

namespace wootz::language {
namespace {

constexpr size_t longest_compared = 16;
constexpr size_t shortest_anchor = 4;

}  // namespace

size_t NgramGuesser::rate_index(size_t length) {
  if (length <= 4) return length - 1;
  return length < 8 ? 4 : length < longest_compared ? 5 : 6;
}

void NgramGuesser::follow(std::span<const Token> tokens) {
  if (followed_ == 0) {
    followed_ = tokens.size();
    return find_match(tokens);
  }
  for (; followed_ < tokens.size(); ++followed_) {
    const bool is_hit = length_ > 0 && tokens[source_] == tokens[followed_];
    if (length_ > 0) rates_[rate_index(length_)].record(is_hit);
    if (is_hit) {
      ++source_;
      ++length_;
      continue;
    }
    if (length_ >= shortest_anchor) anchor_ = source_;
    find_match(tokens.first(followed_ + 1));
  }
}

// A scan of the context costs less than one of its attention heads does, so there is no index to keep.
void NgramGuesser::find_match(std::span<const Token> tokens) {
  const auto distance = [&](size_t at) { return at > anchor_ ? at - anchor_ : anchor_ - at; };
  length_ = 0;
  for (size_t end = 1; end < tokens.size(); ++end) {
    size_t length = 0;
    while (length < std::min(end, longest_compared) &&
           tokens[end - 1 - length] == tokens[tokens.size() - 1 - length])
      ++length;
    if (length == 0 || length < length_ || (length == length_ && distance(end) > distance(source_))) continue;
    source_ = end;
    length_ = length;
  }
}

std::vector<Token> NgramGuesser::draft(std::span<const Token> tokens, size_t limit, StepYield& yield) const {
  std::vector<Token> draft;
  for (double chance = 1; length_ > 0 && draft.size() < limit;) {
    chance *= rates_[rate_index(length_ + draft.size())].value();
    if (!yield.pays(chance)) break;
    yield.add_row(chance);
    const size_t at = source_ + draft.size();
    const Token token = at < tokens.size() ? tokens[at] : draft[at - tokens.size()];
    draft.push_back(token);
  }
  return draft;
}

}  // namespace wootz::language
