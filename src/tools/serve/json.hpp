#pragma once

#include <concepts>
#include <string>
#include <vector>

namespace wootz::serve {

// The text of one JSON value. Responses are only ever written, once for each token, so there is no tree.
class Json {
 public:
  using Members = std::vector<std::pair<std::string_view, Json>>;

  Json() = default;  // Null.
  // NOLINTBEGIN(google-explicit-constructor): so that a response reads as its JSON does.
  Json(std::string_view text);  // Invalid UTF-8 becomes U+FFFD.
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  Json(float value);  // It must be finite.
  Json(const std::vector<Json>& items);
  // NOLINTEND(google-explicit-constructor)

  static Json object(const Members& members);
  static Json list(const std::vector<Json>& items = {}) { return items; }
  // The text must be JSON, on one line.
  static Json verbatim(std::string text);
  static Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace wootz::serve
