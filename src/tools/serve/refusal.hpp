#pragma once

#include "base/error.hpp"
#include "tools/serve/json.hpp"

namespace wootz::serve {

// An error as a client is told of it.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message, std::string param = {}, std::string code = {})
      : Error(message), status(status), param(std::move(param)), code(std::move(code)) {}

  // In OpenAI's shape.
  Json json() const {
    return Json::object(
        {{"error", Json::object({{"message", what()},
                                 {"type", status >= 500 ? "server_error" : "invalid_request_error"},
                                 {"param", Json::text_or_null(param)},
                                 {"code", Json::text_or_null(code)}})}});
  }

  int status;         // HTTP's.
  std::string param;  // The parameter at fault, as in "messages[0].role". It may be empty.
  std::string code;   // One of OpenAI's, or empty.
};

// A client's text, short enough and safe to show in a message.
inline std::string excerpt(std::string_view text) {
  constexpr size_t most_bytes = 100;
  return escaped(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

}  // namespace wootz::serve
