#include "language/reply/pattern.hpp"

#include "language/grammar/notation.hpp"

namespace wootz::language {
namespace {

bool is_white_space(char c) { return white_space.find(c) != std::string_view::npos; }

Match match_one(std::string_view pattern, std::string_view input) {
  size_t at = 0;
  std::string_view name;
  for (const char expected : pattern) {
    const size_t start = at;
    const bool is_run = expected == '~' || expected == '@' || expected == '#';
    const auto belongs = expected == '~' ? is_white_space : is_name_character;
    while (is_run && at < input.size() && at - start < longest_word && belongs(input[at])) ++at;
    if (at == input.size()) return {Match::undecided};
    if (expected == '@') name = input.substr(start, at - start);
    if (!is_run && input[at++] != expected) return {Match::no};
  }
  return {Match::yes, at, name};
}

}  // namespace

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         std::string_view("_-.:/").find(c) != std::string_view::npos;
}

Match match(const Patterns& patterns, std::string_view input, bool is_all) {
  for (const std::string& pattern : patterns) {
    const Match found = match_one(pattern, input);
    if (found.verdict == Match::yes || (found.verdict == Match::undecided && !is_all)) return found;
  }
  return {};
}

std::pair<size_t, Match> search(const Patterns& patterns, std::string_view input, bool is_all) {
  for (size_t at = 0; at < input.size(); ++at)
    if (const Match found = match(patterns, input.substr(at), is_all); found.verdict != Match::no)
      return {at, found};
  return {input.size(), {}};
}

}  // namespace wootz::language
