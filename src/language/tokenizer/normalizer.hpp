#pragma once

#include <string>
#include <vector>

#include "language/tokenizer/pattern.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

// From valid UTF-8 to valid UTF-8.
using TextStep = std::function<std::string(std::string_view text)>;

// What happens to each stretch of text between added and special tokens, before it is split.
struct Normalizer {
  // Where a space is put. `dummy` is SentencePiece's rule, and the others are those of Hugging Face's
  // Metaspace, which never doubles a space.
  enum class Prefix : uint8_t { never, first, always, dummy };

  std::vector<TextStep> steps;
  Prefix prefix = Prefix::never;

  // With `keep_own_space`, no space is put before one that is already there.
  std::string apply(std::string_view stretch, bool starts_text, bool keep_own_space) const;
};

TextStep to_normal_form(NormalForm form);
// `append` adds what takes the place of a match to the result.
TextStep rewrite_matches(const Pattern& pattern,
                         std::function<void(std::string_view match, std::string& result)> append);
TextStep replace_matches(const Pattern& pattern, std::string_view replacement);

}  // namespace wootz::language
