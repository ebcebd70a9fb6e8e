#pragma once

#include "language/engine/engine.hpp"
#include "language/tokenizer/tokenizer.hpp"

namespace wootz::language {

struct Perplexity {
  double value = 0;
  double standard_error = 0;
  size_t chunks = 0;
  size_t scored_tokens = 0;
};

// By llama-perplexity's method. The tokens are cut into whole chunks as long as the context. Each starts from
// an empty cache, with BOS for its first token if the model takes one, and its second half is scored.
// `progress` is told the figure so far after each chunk.
Perplexity perplexity(Engine& engine, const Tokenizer& tokenizer, std::string_view text, size_t most_chunks,
                      const std::function<void(const Perplexity& so_far, size_t all_chunks)>& progress,
                      const Poll& poll = {});

}  // namespace wootz::language
