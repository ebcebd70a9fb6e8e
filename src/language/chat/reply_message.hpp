#pragma once

#include "language/chat/jinja/value.hpp"
#include "wootz/reply.hpp"

// A whole reply in the forms of OpenAI's API, which chat templates take.

namespace wootz::language {

// The assistant's message, to append to the conversation.
jinja::Value make_message(const Reply& reply);

// For an output that takes only text. To follow the reply's text: each of its calls, as a line of JSON.
std::string tool_call_lines(const Reply& reply);

}  // namespace wootz::language
