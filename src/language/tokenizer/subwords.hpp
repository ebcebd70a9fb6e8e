#pragma once

#include <memory>

#include "language/tokenizer/vocabulary.hpp"

namespace wootz::language {

// How one kind of tokenizer turns the text between added and special tokens into tokens, and back.
class Subwords {
 public:
  virtual ~Subwords() = default;

  // Appends the tokens of valid UTF-8.
  virtual void encode(std::string_view text, std::vector<Token>& tokens) const = 0;
  // The bytes that a merged token's text stands for.
  virtual std::string decode(std::string_view spelling) const = 0;
  // Whether its family composes accents (NFC) first.
  virtual bool composes() const { return false; }
  virtual bool adds_bos() const = 0;
};

// Each borrows the vocabulary, which keeps the texts of the metadata alive.

// Merges bytes by rank, within the words of a pre-tokenizer: GPT-2, Llama 3, SmolLM, Qwen.
std::unique_ptr<Subwords> byte_level_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary);
// Merges characters by the score of the result, and falls back to bytes: Llama 2, Mistral, Gemma 3.
std::unique_ptr<Subwords> scored_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary);
// Merges characters by rank, within lines, and falls back to bytes.
std::unique_ptr<Subwords> gemma4_subwords(const gguf::Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace wootz::language
