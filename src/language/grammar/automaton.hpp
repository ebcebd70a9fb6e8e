#pragma once

#include "language/grammar/regex.hpp"
#include "language/grammar/regex_parser.hpp"

namespace wootz::language {

// The texts of the right length that each expression matches as a whole. A context-free grammar has no way to
// say "and" or "not", so this goes through a deterministic automaton, with a rule for each state. Throws
// Error if that is too large.
Node add_automaton(Grammar& grammar, std::span<const Regex> regexes, const RegexOptions& options,
                   size_t most_states = limits::automaton_states);

}  // namespace wootz::language
