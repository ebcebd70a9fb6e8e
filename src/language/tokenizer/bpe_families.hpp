#pragma once

#include "language/tokenizer/subwords.hpp"

namespace wootz::language {

// What a value of tokenizer.ggml.pre stands for.
struct BpeFamily {
  // Whether the vocabulary is of bytes, of characters with a mark for the space, or of plain characters.
  enum class Spelling : uint8_t { bytes, marks, plain };

  std::string_view names;
  // Each splits the words of the one before. They take linear time, however long a run is.
  std::vector<std::string> patterns;
  Delimiters delimiters = Delimiters::isolated;
  Spelling spelling = Spelling::bytes;
  BpeOptions::WholeWords whole_words = BpeOptions::WholeWords::none;
  // These three hold if no key says otherwise.
  bool bos = false;
  bool composes = false;
  bool lowercases = false;
  bool mask_strips_left = false;
  // A pattern whose matches are replaced before splitting.
  std::string_view replaced;
  std::string_view replacement;
};

// Null if there is none.
const BpeFamily* find_bpe_family(std::string_view name);
// Throws an Error if there is none.
const BpeFamily& bpe_family(std::string_view name);

}  // namespace wootz::language
