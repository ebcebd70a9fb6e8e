#pragma once

#include "language/tokenizer/vocabulary.hpp"

namespace wootz::language {

// The tokens that end generation, sorted. A file names one or two, but models stop with others too, so these
// are all at which llama.cpp stops.
std::vector<Token> end_tokens(const Vocabulary& vocabulary);

}  // namespace wootz::language
