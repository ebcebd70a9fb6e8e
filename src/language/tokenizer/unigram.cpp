#include "language/tokenizer/subwords.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

class Unigram final : public Subwords {
 public:
  Unigram(const Vocabulary& vocabulary, std::vector<double> scores, const Fallback& fallback)
      : vocabulary_(vocabulary),
        pieces_(ordinary_tokens(vocabulary, "")),
        scores_(std::move(scores)),
        fallback_(fallback) {
    double lowest = 0;
    for (Token token = 0; token < vocabulary.size(); ++token)
      if (vocabulary.kind(token) == Vocabulary::Kind::merged) lowest = std::min(lowest, scores_[token]);
    unknown_score_ = lowest - 10;  // SentencePiece's penalty.
  }

  TakeWord encoder(std::vector<Token>& tokens) const override {
    return [this, &tokens, best = std::vector<Path>(), ends = std::vector<size_t>()](std::string_view word,
                                                                                     bool) mutable {
      search(word, best);
      ends.clear();
      for (size_t end = word.size(); end > 0; end -= best[end].last_bytes) ends.push_back(end);
      const size_t word_start = tokens.size();
      for (; !ends.empty(); ends.pop_back()) {
        const size_t size = best[ends.back()].last_bytes;
        fallback_.append(vocabulary_, word.substr(ends.back() - size, size), word_start, tokens);
      }
    };
  }

 private:
  // The best way to spell the word up to some offset.
  struct Path {
    double score = 0;
    size_t last_bytes = 0;  // Of its last piece. Zero until there is a way.
  };

  // Viterbi's algorithm.
  void search(std::string_view word, std::vector<Path>& best) const {
    best.assign(word.size() + 1, {});
    for (size_t at = 0; at < word.size();) {
      const auto offer = [&](size_t size, double score) {
        const Path path = {best[at].score + score, size};
        if (Path& known = best[at + size]; known.last_bytes == 0 || path.score > known.score) known = path;
      };
      const size_t character_bytes = first_character(word.substr(at)).size;
      bool has_token = false;
      pieces_.each_prefix(word.substr(at), [&](const PrefixIndex::Entry& piece) {
        offer(piece.text.size(), scores_[piece.value]);
        has_token |= piece.text.size() == character_bytes;
      });
      if (!has_token) offer(character_bytes, unknown_score_);
      at += character_bytes;
    }
  }

  const Vocabulary& vocabulary_;
  PrefixIndex pieces_;
  std::vector<double> scores_;
  double unknown_score_;
  Fallback fallback_;
};

}  // namespace

std::unique_ptr<Subwords> unigram(const Vocabulary& vocabulary, std::vector<double> scores,
                                  const Fallback& fallback) {
  return std::make_unique<Unigram>(vocabulary, std::move(scores), fallback);
}

}  // namespace wootz::language
