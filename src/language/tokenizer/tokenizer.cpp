#include "language/tokenizer/tokenizer.hpp"

#include "base/error.hpp"
#include "language/tokenizer/gguf_pipeline.hpp"
#include "language/tokenizer/pipeline.hpp"
#include "language/tokenizer/unicode.hpp"
#include "language/tokenizer/word_cache.hpp"

namespace wootz::language {
namespace {

bool is_shown(const Vocabulary& vocabulary, Token token, bool show_special) {
  require(token >= 0 && token < vocabulary.size(), "there is no token {}: ids run from 0 to {}", token,
          vocabulary.size() - 1);
  const Vocabulary::Kind kind = vocabulary.kind(token);
  return show_special || (kind != Vocabulary::Kind::control && kind != Vocabulary::Kind::unused);
}

// Passages that have been run together, with the offset at which each ends.
struct Borders {
  std::span<const Passage> passages;
  std::vector<size_t> ends;

  size_t passage_at(size_t offset) const { return std::ranges::upper_bound(ends, offset) - ends.begin(); }
  bool is_trusted(size_t begin, size_t end) const {
    const size_t passage = passage_at(begin);
    return passage < ends.size() && passages[passage].parse_special && end <= ends[passage];
  }
};

// Where the borders within a stretch of the text lie once it is normalised. Each passage is normalised after
// a little of what precedes it, to see what it adds. If that does not add up, nothing is trusted.
Borders moved_borders(const Borders& borders, std::string_view text, size_t begin, size_t end,
                      size_t normalized_bytes, const TextStep& normalize) {
  constexpr size_t context_bytes = 32;
  const size_t first = borders.passage_at(begin);
  Borders moved = {borders.passages.subspan(first)};
  size_t total = 0;
  for (size_t passage = first, from = begin; from < end; ++passage) {
    const size_t to = std::min(borders.ends[passage], end);
    size_t context = from - std::min(from - begin, context_bytes);
    while (context < from && (text[context] & 0xc0) == 0x80) ++context;
    const size_t with = normalize(text.substr(context, to - context)).size();
    total += with - std::min(with, normalize(text.substr(context, from - context)).size());
    moved.ends.push_back(total);
    from = to;
  }
  return total == normalized_bytes ? moved : Borders();
}

}  // namespace

Tokenizer::Tokenizer(const gguf::Metadata& metadata) : Tokenizer(gguf_pipeline(metadata)) {}

std::vector<Token> Tokenizer::encode(std::string_view text, bool add_special, bool parse_special) const {
  const Passage passage{std::string(text), parse_special};
  std::vector<Token> tokens = encode_passages({&passage, 1});
  if (!add_special) return tokens;
  const std::vector<Token>& before = pipeline_->before;
  const std::vector<Token>& after = pipeline_->after;
  const bool has_before = std::ranges::mismatch(before, tokens).in1 == before.end();
  const bool has_after = tokens.size() >= (has_before ? before.size() : 0) + after.size() &&
                         std::equal(after.rbegin(), after.rend(), tokens.rbegin());
  if (!has_before) tokens.insert(tokens.begin(), before.begin(), before.end());
  if (!has_after) tokens.insert(tokens.end(), after.begin(), after.end());
  return tokens;
}

std::vector<Token> Tokenizer::encode_passages(std::span<const Passage> passages, bool keep_own_space) const {
  // Merges cross the borders of passages, so these are tokenized as one text.
  std::string joined;
  Borders borders = {passages};
  for (const Passage& passage : passages)
    borders.ends.push_back(joined.append(valid_utf8(passage.text)).size());
  const std::string_view text = joined;
  const auto is_trusted = [&](size_t begin, size_t end) { return borders.is_trusted(begin, end); };

  std::vector<Token> tokens;
  const TakeWord take = pipeline_->pre_tokenizer.feeding(
      with_word_cache(pipeline_->subwords->encoder(tokens), tokens, text.size()));
  pipeline_->added.cut(text, is_trusted, tokens, [&](size_t begin, size_t end) {
    const auto normalize = [&](std::string_view part) {
      return pipeline_->normalizer.apply(part, begin == 0, keep_own_space);
    };
    const std::string stretch = normalize(text.substr(begin, end - begin));
    std::optional<Borders> moved;
    const auto is_still_trusted = [&](size_t from, size_t to) {
      if (!moved) moved = moved_borders(borders, text, begin, end, stretch.size(), normalize);
      return moved->is_trusted(from, to);
    };
    pipeline_->added_after_normalizing.cut(stretch, is_still_trusted, tokens, [&](size_t from, size_t to) {
      take(std::string_view(stretch).substr(from, to - from), begin + from == 0);
    });
  });
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool show_special) const {
  std::vector<Token> shown;
  for (const Token token : tokens)
    if (is_shown(pipeline_->vocabulary, token, show_special)) shown.push_back(token);
  return valid_utf8(pipeline_->detokenize(shown, true));
}

std::string Tokenizer::piece(Token token, bool show_special) const {
  if (!is_shown(pipeline_->vocabulary, token, show_special)) return "";
  // A chat template writes this text for it to be found again, so no decoder may respell it.
  if (is_special(token)) return std::string(pipeline_->vocabulary.text(token));
  return pipeline_->detokenize({&token, 1}, false);
}

const gguf::Metadata& Tokenizer::metadata() const { return pipeline_->vocabulary.metadata(); }
Token Tokenizer::size() const { return pipeline_->vocabulary.size(); }
std::optional<Token> Tokenizer::bos() const { return pipeline_->bos; }
std::optional<Token> Tokenizer::eos() const { return pipeline_->eos; }
std::optional<Token> Tokenizer::named(std::string_view name) const {
  return pipeline_->vocabulary.named_if_valid(name);
}
bool Tokenizer::adds_bos() const { return pipeline_->bos && !pipeline_->before.empty(); }
bool Tokenizer::adds_space() const { return pipeline_->adds_space; }
bool Tokenizer::is_special(Token token) const { return pipeline_->vocabulary.is_special(token); }
bool Tokenizer::is_end(Token token) const { return pipeline_->vocabulary.is_end(token); }
std::span<const Token> Tokenizer::suppressed() const { return pipeline_->suppressed; }

}  // namespace wootz::language
