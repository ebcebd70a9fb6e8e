#pragma once

#include <optional>
#include <string>

#include "formats/gguf/metadata.hpp"
#include "language/tokenizer/token.hpp"

namespace wootz::language {

struct Pipeline;

// A stretch of a prompt. The text of a special token becomes that token only where `parse_special` is set.
struct Passage {
  std::string text;
  bool parse_special = false;
};

// Text to tokens and back. Copies share its tables, and any number of threads may use them.
class Tokenizer {
 public:
  explicit Tokenizer(const gguf::Metadata& metadata);
  explicit Tokenizer(std::shared_ptr<const Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  // `add_special` adds the tokens that the file asks for, such as BOS, unless the text has them already.
  // Invalid UTF-8 is read as U+FFFD.
  std::vector<Token> encode(std::string_view text, bool add_special = true, bool parse_special = false) const;
  // The tokens of the passages run together, with no BOS or EOS added. Where a space is put before text,
  // `keep_own_space` adds none if the text starts with one, as chat templates expect.
  std::vector<Token> encode_passages(std::span<const Passage> passages, bool keep_own_space = false) const;

  // Always valid UTF-8.
  std::string decode(std::span<const Token> tokens, bool show_special = false) const;
  // The bytes of one token, which may hold part of a character.
  std::string piece(Token token, bool show_special = false) const;

  const Pipeline& pipeline() const { return *pipeline_; }
  // All GGUF keys of its file.
  const gguf::Metadata& metadata() const;
  Token size() const;
  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  // The token that tokenizer.ggml.NAME_token_id names, if any.
  std::optional<Token> named(std::string_view name) const;
  bool adds_bos() const;
  // Whether encoding puts a space before the text, for decoding to remove.
  bool adds_space() const;
  // Whether only trusted text can spell the token.
  bool is_special(Token token) const;
  // Whether the token ends a text or a turn, and so generation.
  bool is_end(Token token) const;
  // The tokens that the file says never to sample.
  std::span<const Token> suppressed() const;

 private:
  std::shared_ptr<const Pipeline> pipeline_;
};

}  // namespace wootz::language
