#pragma once

#include "language/grammar/grammar.hpp"

namespace wootz::language {

// Gives the rule named root. Throws Error if the source is wrong.
Node add_gbnf(Grammar& grammar, std::string_view source);

}  // namespace wootz::language
