#pragma once

#include <cstddef>
#include <cstdint>

// What a request's schema, regular expression, grammar or tools may ask for. The manual lists them.

namespace wootz::limits {

inline constexpr size_t grammar_source_bytes = size_t{1} << 20;
// Parentheses within each other, and schemas within each other or through references.
inline constexpr int grammar_nesting = 128;
inline constexpr int64_t grammar_repeats = 1'000'000;
// Literals, classes, sequences and so on, once a schema is written out.
inline constexpr size_t grammar_nodes = 200'000;
inline constexpr size_t grammar_ebnf_bytes = size_t{2} << 20;
inline constexpr size_t automaton_states = 10'000;
inline constexpr size_t small_automaton_states = 200;  // Of one that only saves time.
// The digits of a multipleOf, without its point. There is a rule for each remainder at each digit.
inline constexpr int64_t schema_multiple = 100;

// See steps.hpp.
inline constexpr int64_t grammar_writing_steps = 10'000'000;
inline constexpr int64_t small_automaton_steps = 3'000'000;  // For all of them together.
inline constexpr int64_t grammar_compile_steps = 50'000'000;
inline constexpr int64_t grammar_mask_steps = 50'000'000;  // The most that a reply can have saved up.
inline constexpr int64_t grammar_mask_steps_per_token = 1'000'000;
// Those two are for each so many tokens of the vocabulary, since a new parser state tries them all.
inline constexpr int64_t grammar_mask_vocabulary = 65'536;

inline constexpr size_t cached_grammars = 64;
inline constexpr size_t cached_grammar_bytes = size_t{128} << 20;

}  // namespace wootz::limits
