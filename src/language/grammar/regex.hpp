#pragma once

#include <functional>

#include "language/grammar/grammar.hpp"

namespace wootz::language {

struct RegexOptions {
  std::string what = "the regular expression";
  // As in a schema: any text may stand before and after the match, unless ^ or $ says otherwise.
  bool searches = false;
  Count length = {};  // In characters.
  // Makes the node for one character of a set, such as with the escapes of JSON. Empty: Grammar::one_of.
  std::function<Node(const CharacterSet&)> spell = {};
};

// Throws Error if the expression is wrong, or has what a grammar cannot say.
Node add_regex(Grammar& grammar, std::string_view source, const RegexOptions& options = {});

}  // namespace wootz::language
