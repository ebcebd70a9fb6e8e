#pragma once

#include "language/grammar/matcher.hpp"
#include "language/reply/layout.hpp"

namespace wootz::language {

// Each covers a reply from some point to its end, and is null if the reply is free from there. The later ones
// take over when the parser gets to their point, so that grammar and parser agree on what the reply is.
struct ReplyGrammars {
  std::shared_ptr<const CompiledGrammar> from_start, from_thought, from_call;
};

// Throws Error for a form or a tool's schema that is wrong, or cannot be enforced.
ReplyGrammars compile_reply(const GrammarCompiler& compiler, const ReplyLayout& layout,
                            const GenerateOptions& options);

}  // namespace wootz::language
