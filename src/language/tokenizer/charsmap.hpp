#pragma once

#include "language/tokenizer/normalizer.hpp"

// A charsmap is SentencePiece's compiled table of replacements, which is usually a kind of NFKC.

namespace wootz::language {

// As SentencePiece applies it: the longest match at each place.
TextStep apply_charsmap(std::string charsmap);

}  // namespace wootz::language
