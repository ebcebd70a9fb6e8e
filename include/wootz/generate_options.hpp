#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace wootz {

// One turn of a chat.
struct Message {
  std::string role;  // "system", "user" or "assistant".
  std::string content;
};

// See docs/llm.md.
struct GenerateOptions {
  std::optional<int64_t> max_tokens = {};  // Empty: until the model ends, or the context is full.
  double temperature = 0.8;                // Zero takes the likeliest token.
  int64_t top_k = 40;                      // Zero keeps all.
  double top_p = 0.95;
  double min_p = 0.05;
  double repeat_penalty = 1;
  std::optional<uint64_t> seed = {};  // Empty: another each time.
  std::vector<std::string> stop = {};
  bool parse_special = false;         // Of a prompt. In a chat message, such text always stays text.
  std::optional<bool> thinking = {};  // Of a chat. Empty: as the model's template has it.
};

// Why a text has ended.
enum class Ending : uint8_t { end_token, stop_string, max_tokens, context_full, cancelled };

}  // namespace wootz
