#include "language/chat/messages.hpp"

#include "base/error.hpp"
#include "language/chat/jinja/json.hpp"

namespace wootz::language {

using jinja::Value;

Value make_message(std::string_view role, std::string_view content) {
  jinja::Dict message;
  message.set("role", jinja::untrusted(role));
  message.set("content", jinja::untrusted(content));
  return message;
}

Messages make_messages(std::span<const Message> messages) {
  Messages made;
  for (const auto& [role, content] : messages) made.push_back(make_message(role, content));
  return made;
}

Messages parse_messages(std::string_view json) {
  const Value parsed = parse_json(json, "the messages");
  const jinja::List& messages = list_of_dicts(parsed, "the messages");
  return {messages.begin(), messages.end()};
}

Value parse_json(std::string_view json, std::string_view what) {
  try {
    return jinja::parse_json(json);
  } catch (const Error& error) {
    fail("cannot read {}: {}", what, error.what());
  }
}

const jinja::List& list_of_dicts(const Value& value, std::string_view what) {
  require(value.is_list(), "{} must be a list of objects, not a {}", what, value.type_name());
  for (const Value& item : value.items())
    require(item.is_dict(), "{} must be a list of objects, but one is a {}", what, item.type_name());
  return value.items();
}

const Value* field(const Value& dict, std::string_view key) {
  const Value* value = dict.is_dict() ? dict.dict().find(key) : nullptr;
  return value == nullptr || value->is_none() ? nullptr : value;
}

std::string_view text_field(const Value& dict, std::string_view key) {
  const Value* value = field(dict, key);
  return value != nullptr && value->is_string() ? value->text().bytes() : "";
}

Value with_field(const Value& dict, std::string_view key, Value value) {
  jinja::Dict changed = dict.dict();
  changed.set(key, std::move(value));
  return changed;
}

const jinja::Text* last_text(const Value& content) {
  if (!content.is_list()) return content.is_string() ? &content.text() : nullptr;
  const jinja::Text* last = nullptr;
  for (const Value& part : content.items())
    if (const Value* text = field(part, "text"); text != nullptr && text->is_string()) last = &text->text();
  return last;
}

Value with_last_text(const Value& content, jinja::Text text) {
  if (content.is_string()) return text;
  const jinja::Text* last = last_text(content);
  jinja::List parts;
  for (const Value& part : content.items())
    parts.push_back(part.is_dict() && field(part, "text") != nullptr &&
                            last_text(*field(part, "text")) == last
                        ? with_field(part, "text", text)
                        : part);
  return parts;
}

}  // namespace wootz::language
