#include "base/error.hpp"
#include "language/tokenizer/subwords.hpp"

namespace wootz::language {
namespace {

class WordPiece final : public Subwords {
 public:
  WordPiece(const Vocabulary& vocabulary, const WordPieceOptions& options)
      : first_(ordinary_tokens(vocabulary, options.first_mark)),
        later_(ordinary_tokens(vocabulary, options.later_mark)),
        unknown_(options.unknown),
        most_characters_(options.most_characters) {}

  TakeWord encoder(std::vector<Token>& tokens) const override {
    return [this, &tokens](std::string_view word, bool) {
      const size_t word_start = tokens.size();
      if (append_pieces(word, tokens)) return;
      tokens.resize(word_start);
      if (!unknown_)
        fail("the tokenizer has no tokens for '{}', and none for unknown text", escaped(word.substr(0, 80)));
      tokens.push_back(*unknown_);
    };
  }

 private:
  bool append_pieces(std::string_view word, std::vector<Token>& tokens) const {
    if (std::ranges::count_if(word, [](char byte) { return (byte & 0xc0) != 0x80; }) > most_characters_)
      return false;
    for (const PrefixIndex* index = &first_; !word.empty(); index = &later_) {
      const PrefixIndex::Entry* longest = nullptr;
      index->each_prefix(word, [&](const PrefixIndex::Entry& entry) { longest = &entry; });
      if (longest == nullptr) return false;
      tokens.push_back(longest->value);
      word.remove_prefix(longest->text.size());
    }
    return true;
  }

  PrefixIndex first_;
  PrefixIndex later_;
  std::optional<Token> unknown_;
  int64_t most_characters_;
};

}  // namespace

std::unique_ptr<Subwords> wordpiece(const Vocabulary& vocabulary, const WordPieceOptions& options) {
  return std::make_unique<WordPiece>(vocabulary, options);
}

}  // namespace wootz::language
