#pragma once

#include "language/tokenizer/normalizer.hpp"

// A charsmap is SentencePiece's compiled table of replacements, which is usually a kind of NFKC.

namespace wootz::language {

// As SentencePiece applies it: the longest match at each place.
TextStep apply_charsmap(std::string charsmap);
// As Hugging Face's tokenizers apply it: a short grapheme cluster is replaced whole by its shortest match,
// and any other character by its own.
TextStep apply_charsmap_by_grapheme(std::string charsmap);

}  // namespace wootz::language
