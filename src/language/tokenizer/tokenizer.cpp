#include "language/tokenizer/tokenizer.hpp"

#include "base/error.hpp"
#include "language/tokenizer/normalizer.hpp"
#include "language/tokenizer/subwords.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

auto subwords_for(const gguf::Metadata& metadata) {
  require(metadata.has("tokenizer.ggml.model"),
          "the file has no tokenizer (tokenizer.ggml.model is missing)");
  const std::string_view model = metadata.text("tokenizer.ggml.model");
  if (model == "llama") return &scored_subwords;
  if (model == "gpt2") return &byte_level_subwords;
  if (model == "gemma4") return &gemma4_subwords;
  fail("the tokenizer model '{}' is not supported; Wootz supports llama, gpt2 and gemma4", escaped(model));
}

std::vector<Token> suppressed_tokens(const gguf::Metadata& metadata, Token size) {
  constexpr std::string_view key = "tokenizer.ggml.suppress_tokens";
  std::vector<Token> tokens;
  if (!metadata.has(key)) return tokens;
  for (const int64_t id : metadata.integers(key)) {
    require(id >= 0 && id < size, "{} lists {}, but the tokenizer has {} tokens", key, id, size);
    tokens.push_back(static_cast<Token>(id));
  }
  return tokens;
}

}  // namespace

struct Tokenizer::Tables {
  Tables(const gguf::Metadata& metadata, decltype(&scored_subwords) make_subwords)
      : vocabulary(metadata),
        subwords(make_subwords(metadata, vocabulary)),
        normalizer(metadata, subwords->composes()),
        bos(vocabulary.named("bos")),
        eos(vocabulary.named("eos")),
        adds_eos(metadata.flag("tokenizer.ggml.add_eos_token", false)),
        suppressed(suppressed_tokens(metadata, vocabulary.size())) {}

  Vocabulary vocabulary;  // Keeps the file alive.
  std::unique_ptr<Subwords> subwords;
  Normalizer normalizer;
  std::optional<Token> bos;
  std::optional<Token> eos;
  bool adds_eos;
  std::vector<Token> suppressed;
};

Tokenizer::Tokenizer(const gguf::Metadata& metadata)
    : tables_(std::make_shared<const Tables>(metadata, subwords_for(metadata))) {}

std::vector<Token> Tokenizer::encode(std::string_view text, bool add_special, bool parse_special) const {
  const Passage passage{std::string(text), parse_special};
  std::vector<Token> tokens = encode_passages({&passage, 1});
  if (!add_special) return tokens;
  if (const auto first = bos(); first && adds_bos() && (tokens.empty() || tokens.front() != *first))
    tokens.insert(tokens.begin(), *first);
  if (const auto last = eos(); last && tables_->adds_eos && (tokens.empty() || tokens.back() != *last))
    tokens.push_back(*last);
  return tokens;
}

std::vector<Token> Tokenizer::encode_passages(std::span<const Passage> passages, bool keep_own_space) const {
  // Merges cross the borders of passages, so these are tokenized as one text.
  std::string joined;
  std::vector<size_t> ends;
  for (const Passage& passage : passages) ends.push_back(joined.append(valid_utf8(passage.text)).size());
  const std::string_view text = joined;

  std::vector<Token> tokens;
  size_t done = 0;
  const auto encode_up_to = [&](size_t end) {
    if (end == done) return;
    tables_->subwords->encode(
        tables_->normalizer.apply(text.substr(done, end - done), done == 0, keep_own_space), tokens);
  };
  for (size_t at = 0, passage = 0; at < text.size();) {
    while (ends[passage] <= at) ++passage;
    const size_t special_bytes = passages[passage].parse_special ? ends[passage] - at : 0;
    if (const auto whole = tables_->vocabulary.find_whole(text.substr(at), special_bytes)) {
      encode_up_to(at);
      tokens.push_back(*whole);
      done = at += tables_->vocabulary.text(*whole).size();
    } else {
      at += first_character(text.substr(at)).size;
    }
  }
  encode_up_to(text.size());
  return tokens;
}

std::string Tokenizer::decode(std::span<const Token> tokens, bool show_special) const {
  std::string bytes;
  for (const Token token : tokens) bytes += piece(token, show_special);
  return valid_utf8(std::string_view(bytes).substr(adds_space() && bytes.starts_with(' ') ? 1 : 0));
}

std::string Tokenizer::piece(Token token, bool show_special) const {
  require(token >= 0 && token < size(), "there is no token {}: ids run from 0 to {}", token, size() - 1);
  const Vocabulary& vocabulary = tables_->vocabulary;
  const std::string_view text = vocabulary.text(token);
  switch (vocabulary.kind(token)) {
    case Vocabulary::Kind::merged: return tables_->subwords->decode(text);
    case Vocabulary::Kind::byte: return {vocabulary.byte_of(token)};
    case Vocabulary::Kind::added:
    case Vocabulary::Kind::marker: return std::string(text);
    case Vocabulary::Kind::control:
    case Vocabulary::Kind::unused: return std::string(show_special ? text : "");
  }
  unreachable();
}

const gguf::Metadata& Tokenizer::metadata() const { return tables_->vocabulary.metadata(); }
Token Tokenizer::size() const { return tables_->vocabulary.size(); }
std::optional<Token> Tokenizer::bos() const { return tables_->bos; }
std::optional<Token> Tokenizer::eos() const { return tables_->eos; }
std::optional<Token> Tokenizer::named(std::string_view name) const {
  return tables_->vocabulary.named_if_valid(name);
}
bool Tokenizer::adds_bos() const { return tables_->bos && tables_->subwords->adds_bos(); }
bool Tokenizer::adds_space() const { return tables_->normalizer.adds_space(); }
bool Tokenizer::is_special(Token token) const { return tables_->vocabulary.is_special(token); }
bool Tokenizer::is_end(Token token) const { return tables_->vocabulary.is_end(token); }
std::span<const Token> Tokenizer::suppressed() const { return tables_->suppressed; }

}  // namespace wootz::language
