#include "language/tokenizer/text_pair.hpp"

#include "base/error.hpp"
#include "language/tokenizer/pipeline.hpp"
#include "language/tokenizer/tokenizer.hpp"

namespace wootz::language {

TokenLayout bert_pair(Token cls, Token sep) {
  return {{.token = cls}, {.text = 0}, {.token = sep}, {.text = 1, .type = 1}, {.token = sep, .type = 1}};
}

TokenLayout roberta_pair(Token cls, Token sep) {
  return {{.token = cls}, {.text = 0}, {.token = sep}, {.token = sep}, {.text = 1}, {.token = sep}};
}

PairTokens encode_pair(const Tokenizer& tokenizer, std::string_view first, std::string_view second,
                       bool add_special, bool parse_special) {
  const TokenLayout& layout = tokenizer.pipeline().pair;
  require(!layout.empty(),
          "the tokenizer's file does not say how a pair of texts is joined; open a tokenizer.json that does");
  PairTokens result;
  for (const LayoutPart& part : layout) {
    if (part.text) {
      const std::vector<Token> tokens =
          tokenizer.encode(*part.text == 0 ? first : second, false, parse_special);
      result.tokens.insert(result.tokens.end(), tokens.begin(), tokens.end());
    } else if (add_special) {
      result.tokens.push_back(part.token);
    }
    result.types.resize(result.tokens.size(), part.type);
  }
  return result;
}

}  // namespace wootz::language
