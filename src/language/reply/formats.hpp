#pragma once

#include "language/grammar/notation.hpp"
#include "language/reply/pattern.hpp"
#include "language/tokenizer/tokenizer.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::language {

// How a family of models marks its thought. Each string is a pattern.
struct ThoughtFormat {
  std::string open, close;
  std::string gap = {};  // What the model writes between the thought and the text.
  // Where a reply is several messages, the text has marks of its own.
  std::string next_message = {};
  Patterns text_open = {};
  Patterns aside_open = {};  // Of text that a call follows.
};

// How a family of models writes a call: open, before_name, the name, after_name, the arguments, tail and
// close.
struct CallFormat {
  Syntax syntax = Syntax::json;
  Patterns open = {};
  bool may_start_unmarked = false;  // A call without `open`, at the start of the reply.
  Patterns before_name = {""}, after_name = {""};
  Patterns tail = {""};
  std::string close = {};
  // Between two calls, if the second has no `open`. `close` then comes only after the last.
  std::string separator = {};
  bool has_parallel_calls = true;
  std::string quote = {};  // Of Syntax::gemma.
};

// From the source of a chat template. Nothing if it knows no thoughts.
std::optional<ThoughtFormat> thought_format(std::string_view source);
// <think> and </think>.
const ThoughtFormat& usual_thought_format();

// From how the chat template writes a call. Throws Error unless that is a known format.
CallFormat call_format(const Tokenizer& tokenizer, const TemplateOptions& options);

// Replaces each marker that is a special token of this model, as spell_special does, and adds the token to
// `markers`.
void spell_markers(const Tokenizer& tokenizer, ThoughtFormat& format, std::vector<Token>& markers);
void spell_markers(const Tokenizer& tokenizer, CallFormat& format, std::vector<Token>& markers);

}  // namespace wootz::language
