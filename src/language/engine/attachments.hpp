#pragma once

#include "language/tokenizer/attachment.hpp"

// What a program carries besides code and weights, to be a language model.
// See docs/reference/package-format.md.

namespace wootz::language {

// In tokens. See llm::LanguageModel.
struct CacheLimits {
  int64_t context = 0;
  int64_t rewind = 0;
  // Of the entry point `step`, which packages of release 2d765e6 lack.
  int64_t page_tokens = 0;
  std::vector<int64_t> page_windows;  // One for each of its page tables. Zero is the whole context.
};

// Throws Error for a key of the tokenizer that the compiled model would not honour.
std::vector<runtime::Attachment> make_attachments(const TokenizerSource& source, const CacheLimits& limits);

bool is_language_model(const runtime::Program& program);
// Throws Error if it is not one.
CacheLimits cache_limits_of(const runtime::Program& program);

}  // namespace wootz::language
