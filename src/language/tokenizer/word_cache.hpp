#pragma once

#include "language/tokenizer/pre_tokenizer.hpp"
#include "language/tokenizer/token.hpp"

namespace wootz::language {

// Does what `encode` does, which appends a word's tokens. But a short word that it has met lately gets a copy
// of the tokens that it got then, so `tokens` may only grow. The cache is sized for a text of `text_bytes`.
TakeWord with_word_cache(TakeWord encode, std::vector<Token>& tokens, size_t text_bytes);

}  // namespace wootz::language
