#pragma once

#include "language/tokenizer/normalizer.hpp"
#include "language/tokenizer/pre_tokenizer.hpp"

// What BERT does to text before WordPiece.

namespace wootz::language {

struct BertNormalizing {
  bool cleans = true;      // Drops control characters, and makes all white space a space.
  bool spaces_han = true;  // Makes each Chinese character a word.
  bool strips_accents = true;
  bool lowercases = true;
};

std::vector<TextStep> bert_normalizer(const BertNormalizing& options);
// Splits at white space, and makes each mark of punctuation a word.
std::vector<WordStep> bert_pre_tokenizer();

// Unicode's punctuation, and the symbols of ASCII.
inline constexpr std::string_view punctuation_pattern = R"([\pP!-/:-@\[-`{-~])";

}  // namespace wootz::language
