#pragma once

#include "language/tokenizer/detokenizer.hpp"
#include "language/tokenizer/json_part.hpp"
#include "language/tokenizer/normalizer.hpp"
#include "language/tokenizer/pre_tokenizer.hpp"

// The parts of tokenizer.json that work on text. Each may be null, or a Sequence of its kind.

namespace wootz::language {

Normalizer read_normalizer(const JsonPart& part);
PreTokenizer read_pre_tokenizer(const JsonPart& part);
std::vector<PieceStep> read_decoder(const JsonPart& part);

// The parts that are not a Sequence, in order. A Sequence has its own under `list_key`.
std::vector<JsonPart> parts_in_sequence(const JsonPart& part, std::string_view list_key);
// Throws an Error, as in "the normalizer 'Abacus' is not supported".
[[noreturn]] void refuse_part(std::string_view role, std::string_view name);
// Text that a tokenizer puts in many places, and that must therefore be short.
std::string_view short_text(const JsonPart& part, std::optional<std::string_view> usual = {});

}  // namespace wootz::language
