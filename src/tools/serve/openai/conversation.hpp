#pragma once

#include "language/chat/messages.hpp"
#include "tools/serve/openai/fields.hpp"

// Each endpoint's conversation, as the messages that chat templates take. Only text is supported.

namespace wootz::serve {

language::Messages read_messages(const Field& messages);
language::Messages read_input(const std::optional<Field>& instructions, const Field& input);

}  // namespace wootz::serve
