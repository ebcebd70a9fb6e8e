// The part of XGrammar that runs for each token.

#include "hooks.hpp"
// After the hooks.
#include "earley_parser.cc"
#include "grammar_compiler.cc"
#include "grammar_matcher.cc"
