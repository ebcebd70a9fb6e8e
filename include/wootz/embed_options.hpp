#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace wootz {

// For embedding and for reranking. What is empty is the model's own setting.
struct EmbedOptions {
  // Whether a text that is longer than the context is cut, and not refused.
  std::optional<bool> truncate = {};
  // One of the model's prompts, such as "query", to go before each text.
  std::optional<std::string> prompt_name = {};

  // These two are only for embedding.
  int64_t dimensions = 0;              // Keeps so many elements from the start of each vector. Zero: all.
  std::optional<bool> normalize = {};  // Whether each vector is then scaled to a length of 1.
};

}  // namespace wootz
