#pragma once

#include "language/chat/chat_template.hpp"

namespace wootz::language {

// The text that a model replies to. Beyond ChatTemplate::render, it turns thinking on or off, gives the
// template the arguments of past tool calls in the form that it takes, and throws Error if a message would be
// left out.
jinja::Rendering render_chat(const Tokenizer& tokenizer, Messages messages, const GenerateOptions& options);

// The tokens of the whole text, with BOS once if the model takes it. Only trusted text makes special tokens.
std::vector<Token> encode_chat(const Tokenizer& tokenizer, const jinja::Rendering& rendering);

}  // namespace wootz::language
