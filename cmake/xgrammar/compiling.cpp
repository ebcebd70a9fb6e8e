// The part of XGrammar that runs once for a grammar.

#include "hooks.hpp"
// After the hooks.
#include "compiled_grammar.cc"
#include "config.cc"
#include "fsm.cc"
#include "fsm_builder.cc"
#include "grammar.cc"
#include "grammar_builder.cc"
#include "grammar_functor.cc"
#include "grammar_parser.cc"
#include "grammar_printer.cc"
#include "suffix_automata.cc"
#include "support/recursion_guard.cc"
#include "testing.cc"
#include "tokenizer_info.cc"

namespace xgrammar {

void LogFatalImpl(const std::string&, int, const std::string& message) { throw XGrammarError(message); }
void LogMessageImpl(const std::string&, int, int, const std::string&) {}

// Wootz gives XGrammar only EBNF, so its converters from other notations are left out.
[[noreturn]] static void left_out() { throw XGrammarError("this converter is not built"); }

Grammar JSONSchemaToGrammar(const std::string&, bool, std::optional<int>,
                            std::optional<std::pair<std::string, std::string>>, bool, std::optional<int>,
                            bool, JSONFormat, std::vector<std::string>) {
  left_out();
}
Grammar LarkToGrammar(const std::string&, const std::optional<TokenizerInfo>&,
                      const std::vector<NamedGrammar>&) {
  left_out();
}
Result<Grammar, StructuralTagError> StructuralTagToGrammar(const std::string&,
                                                           const std::optional<TokenizerInfo>&) {
  left_out();
}
std::string RegexToEBNF(const std::string&, bool) { left_out(); }

}  // namespace xgrammar
