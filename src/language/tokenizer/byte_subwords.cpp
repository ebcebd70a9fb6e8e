#include "base/error.hpp"
#include "language/tokenizer/merging.hpp"
#include "language/tokenizer/pre_tokenizer.hpp"
#include "language/tokenizer/subwords.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// A vocabulary spells each byte as a visible character: its own in Latin-1, or the next free one from U+0100.
struct Alphabet {
  std::array<char32_t, 256> letters{};
  std::array<std::optional<char>, 512> bytes{};

  constexpr Alphabet() {
    char32_t next_free = 256;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      letters[byte] = visible ? byte : next_free++;
      bytes[letters[byte]] = std::optional(static_cast<char>(byte));
    }
  }
};
constexpr Alphabet alphabet;

class ByteLevel final : public Subwords {
 public:
  ByteLevel(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        pre_tokenizer_(metadata.text("tokenizer.ggml.pre", "")),
        merges_(metadata),
        adds_bos_(metadata.flag("tokenizer.ggml.add_bos_token", pre_tokenizer_.adds_bos_by_default())) {
    for (size_t byte = 0; byte < spellings_.size(); ++byte) {
      append_utf8(spellings_[byte], alphabet.letters[byte]);
      // SmolLM2 has no token for some control characters. Its own tokenizer drops them before merging.
      if (!vocabulary.find_merged(spellings_[byte])) spellings_[byte].clear();
    }
  }

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    Merger merger = merges_.merger();
    std::string spelled;
    pre_tokenizer_.split(text, [&](std::string_view word) {
      spelled.clear();
      for (const char byte : word) spelled += spellings_[static_cast<uint8_t>(byte)];
      if (spelled.empty()) return;
      if (const auto whole =
              pre_tokenizer_.prefers_whole_words() ? vocabulary_.find_merged(spelled) : std::nullopt)
        return tokens.push_back(*whole);
      for (const std::string_view piece : merger.merge(spelled)) append(piece, tokens);
    });
  }

  std::string decode(std::string_view spelling) const override {
    std::string bytes;
    for (std::string_view rest = spelling; !rest.empty();) {
      const Character letter = first_character(rest);
      const auto byte = letter.code < alphabet.bytes.size() ? alphabet.bytes[letter.code] : std::nullopt;
      if (!byte) return std::string(spelling);  // An added token that the file calls an ordinary one.
      bytes += *byte;
      rest.remove_prefix(letter.size);
    }
    return bytes;
  }

  bool composes() const override { return pre_tokenizer_.composes_by_default(); }
  bool adds_bos() const override { return adds_bos_; }

 private:
  void append(std::string_view piece, std::vector<Token>& tokens) const {
    const auto token = vocabulary_.find_merged(piece);
    if (!token)
      fail("the tokenizer's merges make '{}', which is not among its ordinary tokens",
           escaped(piece.substr(0, 80)));
    tokens.push_back(*token);
  }

  const Vocabulary& vocabulary_;
  PreTokenizer pre_tokenizer_;
  MergeList merges_;
  bool adds_bos_;
  std::array<std::string, 256> spellings_;
};

}  // namespace

std::unique_ptr<Subwords> byte_level_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<ByteLevel>(metadata, vocabulary);
}

}  // namespace wootz::language
