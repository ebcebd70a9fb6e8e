#pragma once

#include <string>
#include <vector>

#include "language/tokenizer/pattern.hpp"

namespace wootz::language {

// A word is valid UTF-8, is not empty, and lasts for the call.
using TakeWord = std::function<void(std::string_view word, bool starts_text)>;
// Makes a function that cuts or respells each word and hands the results to `next`. That function borrows the
// step, and is for one thread.
using WordStep = std::function<TakeWord(TakeWord next)>;

// Splits text into the words that tokens stay within.
struct PreTokenizer {
  std::vector<WordStep> steps;

  // A function that takes text through the steps and then to `last`.
  TakeWord feeding(TakeWord last) const;
};

// What becomes of the delimiters at which a word is split.
enum class Delimiters : uint8_t { isolated, removed, merged_with_previous, merged_with_next, contiguous };

// The delimiters are the matches, or with `inverts` what lies between them.
WordStep split_at(const Pattern& pattern, Delimiters delimiters = Delimiters::isolated, bool inverts = false);
// Spells each byte as its letter.
WordStep spell_bytes();
WordStep spell_spaces_as(std::string_view mark);
// Puts the mark before each word that lacks it, or only before the one that starts the text.
WordStep start_words_with(std::string_view mark, bool only_first);

}  // namespace wootz::language
