#pragma once

#include <string>
#include <string_view>
#include <vector>

// A pattern says how a format marks something, both to the parser and to the grammar. It is literal text, in
// which ~ stands for white space or none, @ for the name of a tool, and # for the id of a call.

namespace wootz::language {

using Patterns = std::vector<std::string>;

inline constexpr std::string_view white_space = " \t\r\n";

bool is_name_character(char c);

struct Match {
  enum Verdict : uint8_t { no, undecided, yes };
  Verdict verdict = no;
  size_t size = 0;
  std::string_view name = {};
};

// The first of the patterns that `input` starts with, or may once there is more of it. `is_all` says that
// there is no more.
Match match(const Patterns& patterns, std::string_view input, bool is_all);

// The same at the first place where one does or may start. That place is the size of `input` if there is
// none.
std::pair<size_t, Match> search(const Patterns& patterns, std::string_view input, bool is_all);

}  // namespace wootz::language
