#include "tools/serve/json.hpp"

#include <fmt/format.h>

#include "language/tokenizer/unicode.hpp"

namespace wootz::serve {

Json::Json(std::string_view text) : text_("\"") {
  for (const char c : language::valid_utf8(text)) {
    if (c == '"' || c == '\\') {
      text_ += {'\\', c};
    } else if (c == '\n') {
      text_ += "\\n";
    } else if (static_cast<uint8_t>(c) < ' ') {
      text_ += fmt::format("\\u{:04x}", int{c});
    } else {
      text_ += c;
    }
  }
  text_ += '"';
}

Json::Json(float value) : text_(fmt::format("{}", value)) {}

Json::Json(const std::vector<Json>& items) : text_("[") {
  for (const Json& item : items) text_.append(text_.size() > 1 ? "," : "").append(item.text_);
  text_ += ']';
}

Json Json::object(const Members& members) {
  std::string text = "{";
  for (const auto& [key, value] : members)
    text.append(text.size() > 1 ? "," : "").append(Json(key).text_).append(":").append(value.text_);
  return verbatim(std::move(text += '}'));
}

Json Json::verbatim(std::string text) {
  Json json;
  json.text_ = std::move(text);
  return json;
}

}  // namespace wootz::serve
