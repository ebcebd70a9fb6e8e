#include <cmath>

#include "base/error.hpp"
#include "language/tokenizer/merging.hpp"
#include "language/tokenizer/subwords.hpp"

namespace wootz::language {
namespace {

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text, 0, at).append(to);
    text.remove_prefix(at + from.size());
  }
  result.append(text);
  return result;
}

// What SentencePiece's descendants share: a mark for the space, and bytes for characters without a token.
class CharacterLevel : public Subwords {
 public:
  explicit CharacterLevel(const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), unknown_(vocabulary.named("unknown")) {}

  std::string decode(std::string_view spelling) const override { return replaced(spelling, space_mark, " "); }

 protected:
  static std::string spelled(std::string_view text) { return replaced(text, " ", space_mark); }

  void append(std::string_view piece, std::vector<Token>& tokens) const {
    if (const auto token = vocabulary_.find_merged(piece)) return tokens.push_back(*token);
    for (const char byte : piece) {
      const auto token = vocabulary_.find_byte(byte);
      if (token) {
        tokens.push_back(*token);
      } else if (!unknown_) {
        fail("the tokenizer has no token for '{}', for its bytes or for unknown text",
             escaped(piece.substr(0, 80)));
      } else if (tokens.empty() || tokens.back() != *unknown_) {
        tokens.push_back(*unknown_);
      }
    }
  }

  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  const Vocabulary& vocabulary_;
  std::optional<Token> unknown_;
};

class Scored final : public CharacterLevel {
 public:
  Scored(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : CharacterLevel(vocabulary), adds_bos_(metadata.flag("tokenizer.ggml.add_bos_token", true)) {
    const std::vector<double> scores = metadata.reals("tokenizer.ggml.scores");
    require(std::ssize(scores) == vocabulary.size(), "the tokenizer has {} tokens but {} scores",
            vocabulary.size(), scores.size());
    costs_.reserve(scores.size());
    for (const double score : scores) {
      require(!std::isnan(score), "the score of token {} is NaN", costs_.size());
      costs_.push_back(static_cast<float>(-score));
    }
  }

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    Merger merger([this](std::string_view joined, size_t) -> std::optional<float> {
      if (const auto token = vocabulary().find_merged(joined)) return costs_[*token];
      return std::nullopt;
    });
    const std::string word = spelled(text);
    for (const std::string_view piece : merger.merge(word)) append(piece, tokens);
  }

  bool adds_bos() const override { return adds_bos_; }

 private:
  bool adds_bos_;
  std::vector<float> costs_;
};

class Gemma4 final : public CharacterLevel {
 public:
  Gemma4(const gguf::Metadata& metadata, const Vocabulary& vocabulary)
      : CharacterLevel(vocabulary), merges_(metadata) {}

  void encode(std::string_view text, std::vector<Token>& tokens) const override {
    Merger merger = merges_.merger();
    while (!text.empty()) {
      const bool newlines = text[0] == '\n';
      const std::string_view run = text.substr(0, newlines ? text.find_first_not_of('\n') : text.find('\n'));
      text.remove_prefix(run.size());
      if (const auto whole = newlines ? vocabulary().find_merged(run) : std::nullopt) {
        tokens.push_back(*whole);
        continue;
      }
      const std::string word = spelled(run);
      for (const std::string_view piece : merger.merge(word)) append(piece, tokens);
    }
  }

  // The model needs it, though early files say otherwise.
  bool adds_bos() const override { return true; }

 private:
  MergeList merges_;
};

}  // namespace

std::unique_ptr<Subwords> scored_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<Scored>(metadata, vocabulary);
}

std::unique_ptr<Subwords> gemma4_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<Gemma4>(metadata, vocabulary);
}

}  // namespace wootz::language
