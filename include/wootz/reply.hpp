#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wootz {

// Why a text has ended. `tool_calls` is an end token after at least one whole call.
enum class Ending : uint8_t { end_token, stop_string, max_tokens, context_full, cancelled, tool_calls };

// In the words of OpenAI's API, which has none for a cancel.
constexpr std::string_view finish_reason(Ending ending) {
  if (ending == Ending::cancelled) return "cancelled";
  if (ending == Ending::tool_calls) return "tool_calls";
  return ending == Ending::max_tokens || ending == Ending::context_full ? "length" : "stop";
}

// A call comes in parts. The first has the id and the name, and each may have more of the arguments.
struct ToolCall {
  int64_t index = 0;  // Among the calls of its reply.
  std::string id = {};
  std::string name = {};
  std::string arguments = {};  // JSON: an object.
};

struct TokenLogprob {
  int32_t token = 0;
  std::string bytes = {};  // They may be only part of a character.
  float logprob = 0;       // The model's own, before any penalty, grammar or temperature.
};

struct Logprobs {
  TokenLogprob chosen = {};
  std::vector<TokenLogprob> top = {};  // The likeliest first.
};

struct Usage {
  int64_t prompt_tokens = 0;
  int64_t cached_tokens = 0;      // Of the prompt's, those that the cache held.
  int64_t completion_tokens = 0;  // With the reasoning and the end token.
  int64_t reasoning_tokens = 0;
  double first_token_seconds = 0;  // From the start of the request.
  double completion_seconds = 0;   // From the first token to the last.
};

// What a model has written, or the next part of it.
struct Reply {
  int64_t choice = 0;  // Which of GenerateOptions::n.
  std::string text = {};
  std::string reasoning = {};
  std::vector<ToolCall> tool_calls = {};
  std::vector<Logprobs> logprobs = {};  // One for each token, if they were asked for.
  // Only the last part has these.
  std::optional<Ending> ending = {};
  Usage usage = {};

  Reply& operator+=(const Reply& part) {
    choice = part.choice;
    text += part.text;
    reasoning += part.reasoning;
    for (const ToolCall& call : part.tool_calls) {
      if (tool_calls.empty() || tool_calls.back().index != call.index)
        tool_calls.push_back(call);
      else
        tool_calls.back().arguments += call.arguments;
    }
    logprobs.insert(logprobs.end(), part.logprobs.begin(), part.logprobs.end());
    ending = part.ending;
    usage = part.usage;
    return *this;
  }
};

}  // namespace wootz
