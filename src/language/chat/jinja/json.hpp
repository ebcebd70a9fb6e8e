#pragma once

#include <optional>
#include <string_view>

#include "language/chat/jinja/value.hpp"

namespace wootz::jinja {

// As Python's json.loads: keys keep their order, and 1.0 stays a float. All of it is untrusted.
// Throws an Error that says where the text is not JSON.
Value parse_json(std::string_view json);

// The arguments of Python's json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator = untrusted(", ");
  Text key_separator = untrusted(": ");
};

Text to_json(const Value& value, const JsonStyle& style = {});

}  // namespace wootz::jinja
