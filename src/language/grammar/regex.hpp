#pragma once

#include <functional>
#include <span>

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

// The texts that all of the expressions match. Throws Error if one is wrong, or has what a grammar cannot
// say.
Node add_regex(Grammar& grammar, std::span<const std::string_view> sources, RegexOptions options);

inline Node add_regex(Grammar& grammar, std::string_view source) {
  return add_regex(grammar, {&source, 1}, {});
}

}  // namespace wootz::language
