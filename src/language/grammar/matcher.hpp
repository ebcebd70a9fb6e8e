#pragma once

#include <memory>

#include "language/grammar/grammar.hpp"
#include "language/tokenizer/tokenizer.hpp"

// The one user of XGrammar.

namespace wootz::language {

// False if Wootz was built without XGrammar. GrammarCompiler::compile then throws Error.
bool has_grammars();

// A grammar for one vocabulary. Any number of threads may share it.
struct CompiledGrammar;

// Keeps the grammars that it compiled last. Any number of threads may use it.
class GrammarCompiler {
 public:
  // Reads the vocabulary only when the first grammar comes.
  explicit GrammarCompiler(Tokenizer tokenizer);

  std::shared_ptr<const CompiledGrammar> compile(const Grammar& grammar, Node root) const;
  size_t cached_grammars() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Follows one text through a grammar. Each method throws Error if that takes too much work.
class Matcher {
 public:
  // With `drops_space`, a space at the start of the first token is no part of the text.
  explicit Matcher(std::shared_ptr<const CompiledGrammar> grammar, bool drops_space = false);

  // Sets the logits of the tokens that may not come next to minus infinity. End tokens may come where the
  // text is complete.
  void constrain(std::span<float> logits);
  // Each is false, and changes nothing, if the grammar does not allow it.
  bool accept(Token token);
  bool accept(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State, void (*)(State*)> state_;
};

}  // namespace wootz::language
