#pragma once

#include <span>

#include "language/chat/jinja/value.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::language {

// A conversation: a dict for each message, with any fields.
using Messages = std::vector<jinja::Value>;

jinja::Value make_message(std::string_view role, std::string_view content);
Messages make_messages(std::span<const Message> messages);
Messages parse_messages(std::string_view json);

// An Error calls the text `what`, as in "the tools".
jinja::Value parse_json(std::string_view json, std::string_view what);
// Throws Error unless it is a list of dicts.
const jinja::List& list_of_dicts(const jinja::Value& value, std::string_view what);

// Null unless `dict` is a dict that has the key, with a value other than None.
const jinja::Value* field(const jinja::Value& dict, std::string_view key);
// The same, but empty unless that is a string.
std::string_view text_field(const jinja::Value& dict, std::string_view key);
jinja::Value with_field(const jinja::Value& dict, std::string_view key, jinja::Value value);

// A content is a string, or a list of parts of which some have a "text". This is the last such text, or null.
const jinja::Text* last_text(const jinja::Value& content);
// The content, which must have one, with that text replaced.
jinja::Value with_last_text(const jinja::Value& content, jinja::Text text);

}  // namespace wootz::language
