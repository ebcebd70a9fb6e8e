#pragma once

#include "language/tokenizer/tokenizer.hpp"
#include "runtime/program.hpp"

// How a tokenizer travels in a package. See docs/reference/package-format.md.

namespace wootz::language {

// What a tokenizer is made from. Either part may be empty.
struct TokenizerSource {
  // GGUF keys. Beside a tokenizer.json they say only what it cannot: the chat templates, and which tokens are
  // BOS, EOS and the like.
  gguf::Metadata metadata = {};
  Bytes json = {};  // The text of a tokenizer.json.

  bool has_tokenizer() const { return json.size() > 0 || metadata.has("tokenizer.ggml.model"); }
};

// Throws Error if it has no tokenizer, or one that is wrong or not supported.
Tokenizer make_tokenizer(const TokenizerSource& source);

// One for each part that is there.
std::vector<runtime::Attachment> make_attachments(const TokenizerSource& source);
// Empty for a program with neither.
TokenizerSource tokenizer_source_of(const runtime::Program& program);
// Throws Error for a program that has none.
Tokenizer tokenizer_of(const runtime::Program& program);

}  // namespace wootz::language
