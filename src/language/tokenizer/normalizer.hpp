#pragma once

#include <string>

#include "formats/gguf/metadata.hpp"

namespace wootz::language {

// What happens to each stretch of text between added and special tokens, before it is split.
class Normalizer {
 public:
  // `composes` is what the tokenizer's family does if no key says.
  Normalizer(const gguf::Metadata& metadata, bool composes);

  // With `keep_own_space`, no space is put before one that is already there.
  std::string apply(std::string_view stretch, bool starts_text, bool keep_own_space) const;
  // Whether a space is put before a text, for decoding to remove.
  bool adds_space() const { return prefix_ != Prefix::never; }

 private:
  // Where a space is put. `dummy` is SentencePiece's rule, and the others are those of Hugging Face's
  // Metaspace, which never doubles a space.
  enum class Prefix : uint8_t { never, first, always, dummy };
  static Prefix prefix_of(const gguf::Metadata& metadata);

  bool composes_;
  Prefix prefix_;
};

// Throws an Error that names a key by which a supported tokenizer would change text as Normalizer cannot.
// It is for GGUF files: a package is never refused for its keys.
void check_normalizer_keys(const gguf::Metadata& metadata);

}  // namespace wootz::language
