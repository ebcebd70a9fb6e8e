#pragma once

#include "language/grammar/schema.hpp"
#include "language/reply/formats.hpp"

namespace wootz::language {

struct Tool {
  jinja::Value parameters;  // A schema.
  bool is_strict = false;
  PropertyTypes types = {};  // Of its parameters, where calls are XML.
};

// What one reply may consist of, and how its parts are marked. The parser and the grammar both follow it.
struct ReplyLayout {
  // What the prompt has begun.
  enum class Start : uint8_t { reply, thought, after_thought, text };

  Start start = Start::text;
  bool continues_thought = false;  // The prompt has some of it, so white space at the start counts.
  std::optional<ThoughtFormat> thought = {};
  bool separates_reasoning = false;
  // The text must have a form, so no call can begin within it.
  bool has_form = false;
  // That form may start with white space of its own.
  bool has_raw_form = false;

  std::optional<CallFormat> calls = {};
  std::map<std::string, Tool, std::less<>> tools = {};  // Those that may be called.
  ToolChoice choice = ToolChoice::none;
  bool allows_parallel_calls = false;

  std::vector<Token> markers = {};  // The special tokens in the formats.
};

// Each throws Error for a bad option.
ReplyLayout text_layout(const GenerateOptions& options);
ReplyLayout chat_layout(const Tokenizer& tokenizer, const GenerateOptions& options, std::string_view prompt);

}  // namespace wootz::language
