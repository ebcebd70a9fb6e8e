#include "base/error.hpp"
#include "language/tokenizer/subwords.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

class RankedBpe final : public Subwords {
 public:
  RankedBpe(const Vocabulary& vocabulary, MergeList merges, BpeOptions options)
      : vocabulary_(vocabulary), merges_(std::move(merges)), options_(std::move(options)) {
    for (char32_t code = 0; code < has_token_.size(); ++code) {
      std::string letter;
      append_utf8(letter, code);
      has_token_[code] = vocabulary.find_merged(letter).has_value();
    }
  }

  TakeWord encoder(std::vector<Token>& tokens) const override {
    return [this, &tokens, merger = merges_.merger(), known = std::string(), suffixed = std::string()](
               std::string_view word, bool) mutable {
      if (const auto whole = is_taken_whole(word) ? vocabulary_.find_merged(word) : std::nullopt)
        return tokens.push_back(*whole);
      const std::string tail = options_.word_suffix.empty() ? std::string() : take_tail(word);
      if (!options_.fallback) word = known_characters(word, known);
      if (!tail.empty()) word = suffixed.assign(word).append(tail);
      const size_t word_start = tokens.size();
      for (const std::string_view piece : merger.merge(word, tail.size())) append(piece, word_start, tokens);
    };
  }

 private:
  bool is_taken_whole(std::string_view word) const {
    using enum BpeOptions::WholeWords;
    return options_.whole_words == all || (options_.whole_words == newlines && word[0] == '\n');
  }

  // Takes the last character off the word, and gives it with the suffix, unless that is to be dropped.
  std::string take_tail(std::string_view& word) const {
    const size_t size = final_character(word).size;
    const std::string tail = std::string(word.substr(word.size() - size)) + options_.word_suffix;
    word.remove_suffix(size);
    return options_.fallback || vocabulary_.find_merged(tail) ? tail : std::string();
  }

  // SmolLM2 has no token for some control characters. The result may point into `buffer`.
  std::string_view known_characters(std::string_view word, std::string& buffer) const {
    buffer.clear();
    size_t done = 0;
    for (size_t at = 0; at < word.size();) {
      const auto [code, size, state] = first_character(word.substr(at));
      if (code < has_token_.size() ? !has_token_[code] : !vocabulary_.find_merged(word.substr(at, size))) {
        buffer.append(word, done, at - done);
        done = at + size;
      }
      at += size;
    }
    return done == 0 ? word : std::string_view(buffer.append(word, done));
  }

  void append(std::string_view piece, size_t word_start, std::vector<Token>& tokens) const {
    if (options_.fallback) return options_.fallback->append(vocabulary_, piece, word_start, tokens);
    const auto token = vocabulary_.find_merged(piece);
    if (!token)
      fail("the tokenizer's merges make '{}', which is not among its ordinary tokens",
           escaped(piece.substr(0, 80)));
    tokens.push_back(*token);
  }

  const Vocabulary& vocabulary_;
  MergeList merges_;
  BpeOptions options_;
  std::array<bool, 512> has_token_{};  // For the first characters, which include the letters of all bytes.
};

class ScoredBpe final : public Subwords {
 public:
  ScoredBpe(const Vocabulary& vocabulary, const std::vector<double>& scores, const Fallback& fallback)
      : vocabulary_(vocabulary), fallback_(fallback) {
    costs_.reserve(scores.size());
    for (const double score : scores) costs_.push_back(static_cast<float>(-score));
  }

  TakeWord encoder(std::vector<Token>& tokens) const override {
    const auto cost = [this](std::string_view joined, size_t) -> std::optional<float> {
      if (const auto token = vocabulary_.find_merged(joined)) return costs_[*token];
      return std::nullopt;
    };
    return [this, &tokens, merger = Merger(cost)](std::string_view word, bool) mutable {
      const size_t word_start = tokens.size();
      for (const std::string_view piece : merger.merge(word))
        fallback_.append(vocabulary_, piece, word_start, tokens);
    };
  }

 private:
  const Vocabulary& vocabulary_;
  Fallback fallback_;
  std::vector<float> costs_;
};

}  // namespace

std::unique_ptr<Subwords> ranked_bpe(const Vocabulary& vocabulary, MergeList merges,
                                     const BpeOptions& options) {
  return std::make_unique<RankedBpe>(vocabulary, std::move(merges), options);
}

std::unique_ptr<Subwords> scored_bpe(const Vocabulary& vocabulary, const std::vector<double>& scores,
                                     const Fallback& fallback) {
  return std::make_unique<ScoredBpe>(vocabulary, scores, fallback);
}

}  // namespace wootz::language
