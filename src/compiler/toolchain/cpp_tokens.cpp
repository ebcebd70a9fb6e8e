#include "compiler/toolchain/cpp_tokens.hpp"

#include <algorithm>

namespace wootz::toolchain {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return is_word({&c, 1}) || is_digit(c); }
bool is_in_number(char c) { return is_in_word(c) || c == '.' || c == '\''; }

template <bool (*belongs)(char)>
size_t length_of_run(std::string_view text) {
  return std::ranges::find_if_not(text, [](char c) { return belongs(c); }) - text.begin();
}

// Up to the first `last` after the first character that no backslash precedes.
size_t length_through(std::string_view text, char last) {
  size_t at = 1;
  while (at < text.size() && text[at] != last) at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

size_t length_of_token(std::string_view text) {
  const char first = text[0];
  if (is_word(text)) return length_of_run<is_in_word>(text);
  if (is_digit(first)) return length_of_run<is_in_number>(text);
  if (first == '"' || first == '\'') return length_through(text, first);
  if (first == '#') return length_through(text, '\n');
  return text.starts_with("::") ? 2 : 1;
}

}  // namespace

std::vector<std::string_view> cpp_tokens(std::string_view source) {
  std::vector<std::string_view> tokens;
  tokens.reserve(source.size() / 3);
  while (!source.empty()) {
    if (source[0] == ' ' || source[0] == '\n') {
      source.remove_prefix(1);
    } else if (source.starts_with("//") || source.starts_with("/*")) {
      const std::string_view closer = source[1] == '/' ? "\n" : "*/";
      const size_t end = source.find(closer, 2);
      source.remove_prefix(end == std::string_view::npos ? source.size() : end + closer.size());
    } else {
      source.remove_prefix(tokens.emplace_back(source.data(), length_of_token(source)).size());
    }
  }
  return tokens;
}

}  // namespace wootz::toolchain
