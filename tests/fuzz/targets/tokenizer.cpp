// The input is the header of a GGUF file with a vocabulary, and then a text.

#include "language/tokenizer/tokenizer.hpp"

#include <algorithm>

#include "fuzz/target.hpp"
#include "language/tokenizer/unicode.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  const gguf::Metadata metadata(input);
  const language::Tokenizer tokenizer(metadata);
  for (const bool special : {false, true}) {
    const std::vector tokens = tokenizer.encode(input.text().substr(metadata.end()), special, special);
    expect(std::ranges::all_of(tokens, [&](auto token) { return token >= 0 && token < tokenizer.size(); }),
           "a token is not in the vocabulary");
    const std::string text = tokenizer.decode(tokens, special);
    expect(language::valid_utf8(text) == text, "decoded text is not UTF-8");
  }
}
