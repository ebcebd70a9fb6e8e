// The input is a tokenizer.json. Its start also serves as a text, since that spells its added tokens.

#include <algorithm>

#include "fuzz/target.hpp"
#include "language/tokenizer/json_pipeline.hpp"
#include "language/tokenizer/pipeline.hpp"
#include "language/tokenizer/tokenizer.hpp"
#include "language/tokenizer/unicode.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const language::Tokenizer tokenizer(language::json_pipeline(input.text()));
  const std::string sample = std::string(input.text().substr(0, 400)) + " \u00c9e\u0301\u5c71\n";
  for (const bool special : {false, true}) {
    const std::vector tokens = special && !tokenizer.pipeline().pair.empty()
                                   ? language::encode_pair(tokenizer, sample, "ab", true, true).tokens
                                   : tokenizer.encode(sample, true, special);
    expect(std::ranges::all_of(tokens, [&](auto token) { return token >= 0 && token < tokenizer.size(); }),
           "a token is not in the vocabulary");
    const std::string text = tokenizer.decode(tokens, special);
    expect(language::valid_utf8(text) == text, "decoded text is not UTF-8");
  }
  tokenizer.piece(tokenizer.size() - 1, true);
}
