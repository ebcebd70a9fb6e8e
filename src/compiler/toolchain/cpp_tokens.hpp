#pragma once

#include <string_view>
#include <vector>

namespace wootz::toolchain {

// A token is a word, a number, a string, a character literal, a whole directive, `::`, or any other
// character. Spaces and comments are left out. It takes any text, but does not know raw strings.
std::vector<std::string_view> cpp_tokens(std::string_view source);

// Whether the token is an identifier or a keyword.
inline bool is_word(std::string_view token) {
  const char c = token[0];
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

}  // namespace wootz::toolchain
