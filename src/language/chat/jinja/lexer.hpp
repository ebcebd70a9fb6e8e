#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wootz::jinja {

struct Token {
  enum class Kind : uint8_t {
    text,    // Outside tags, with the white space that tags strip already gone.
    symbol,  // An operator, a bracket, or one of {{ }} {% %}.
    name,
    string,  // With its escapes read.
    integer,
    floating,
    end,
  };

  Kind kind;
  int line;
  std::string text;
};

// With Jinja's trim_blocks and lstrip_blocks. The last token is `end`.
std::vector<Token> tokenize(std::string_view source);

[[noreturn]] void fail_at(int line, std::string_view message);

}  // namespace wootz::jinja
