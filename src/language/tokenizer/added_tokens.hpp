#pragma once

#include <functional>
#include <optional>
#include <string>

#include "language/tokenizer/pattern.hpp"
#include "language/tokenizer/prefix_index.hpp"
#include "language/tokenizer/token.hpp"

namespace wootz::language {

struct AddedToken {
  std::string text;
  Token token = 0;
  bool is_special = false;
  // Whether it swallows the white space on that side.
  bool strips_left = false;
  bool strips_right = false;
  bool is_whole_word = false;  // Whether it counts only with no character of a word on either side.
};

// The tokens that are cut out of a text whole, the leftmost first and of those the longest.
class AddedTokens {
 public:
  explicit AddedTokens(std::vector<AddedToken> tokens = {});
  AddedTokens(AddedTokens&&) = default;
  AddedTokens& operator=(AddedTokens&&) = default;

  // Appends those in valid UTF-8 to `tokens`, and calls `take_stretch` in turn for what lies between them. A
  // special one counts only in a range that `is_trusted`.
  void cut(std::string_view text, const std::function<bool(size_t begin, size_t end)>& is_trusted,
           std::vector<Token>& tokens,
           const std::function<void(size_t begin, size_t end)>& take_stretch) const;

 private:
  bool is_within_word(std::string_view before, std::string_view after) const;

  std::vector<AddedToken> tokens_;
  std::optional<Pattern> word_character_;  // If a token needs it.
  PrefixIndex index_;                      // Points into tokens_.
};

}  // namespace wootz::language
