#pragma once

#include "language/grammar/grammar.hpp"

namespace wootz::language {

// The syntax tree of a regular expression.
struct Regex {
  enum class Kind : uint8_t {
    characters,
    sequence,
    choice,
    repeat,
    start,
    end,
    lookahead,
    negative_lookahead
  };

  Kind kind;
  std::vector<Regex> parts = {};
  CharacterSet characters = {};
  Count count = {};
};

// Gives a choice of sequences. Throws an Error that calls the source `what`.
Regex parse_regex(std::string_view source, std::string_view what);

}  // namespace wootz::language
