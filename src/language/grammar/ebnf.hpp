#pragma once

#include <span>

#include "language/grammar/grammar.hpp"

namespace wootz::language {

// Most tokens consist of plain characters. A class that has all of them is wide, and only a wide class
// matches the probe. So where a grammar takes the probe n times, it takes every plain token of up to n
// characters.
const CharacterSet& plain_characters();
inline constexpr char32_t probe_character = last_character;

// A special token is a byte that no class matches and then this text, which no free text may hold.
inline constexpr std::string_view special_mark = "\x01special\x01";

// The grammar in XGrammar's EBNF, without the parts that nothing can match, since a reply that entered one
// could never end. A special token is written as its index in `specials`, which is sorted.
std::string to_ebnf(const Grammar& grammar, Node root, std::span<const Token> specials);

}  // namespace wootz::language
