#include "language/tokenizer/subwords.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace wootz::language {

void Fallback::append(const Vocabulary& vocabulary, std::string_view piece, size_t word_start,
                      std::vector<Token>& tokens) const {
  if (const auto token = vocabulary.find_merged(piece)) return tokens.push_back(*token);
  if (std::ranges::all_of(piece, [&](char byte) { return vocabulary.find_byte(byte).has_value(); })) {
    for (const char byte : piece) tokens.push_back(*vocabulary.find_byte(byte));
    return;
  }
  if (!unknown)
    fail("the tokenizer has no token for '{}', for its bytes or for unknown text",
         escaped(piece.substr(0, 80)));
  if (!fuses_unknown || tokens.size() == word_start || tokens.back() != *unknown) tokens.push_back(*unknown);
}

}  // namespace wootz::language
