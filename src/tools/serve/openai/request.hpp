#pragma once

#include "language/chat/messages.hpp"
#include "language/tokenizer/tokenizer.hpp"
#include "tools/serve/json.hpp"

namespace wootz::serve {

enum class Endpoint : uint8_t { chat, completions, responses };

struct Prompt {
  std::string text;
  std::vector<language::Token> tokens;  // Empty unless it was given as tokens.
};

// What a client asks of any endpoint, in the engine's terms.
struct CompletionRequest {
  Endpoint endpoint = Endpoint::chat;
  language::Messages messages;  // Of a chat or a response.
  std::vector<Prompt> prompts;  // Of a completion.
  GenerateOptions options;
  bool stream = false;
  bool streams_usage = false;
  bool echoes_prompt = false;
  Json::Members echoed_parameters;  // Those that a response repeats.
};

// Throws Error, which is a Refusal if one parameter is at fault.
CompletionRequest parse_request(Endpoint endpoint, std::string_view json,
                                const language::Tokenizer& tokenizer);

}  // namespace wootz::serve
