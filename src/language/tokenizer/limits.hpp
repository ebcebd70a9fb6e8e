#pragma once

#include "base/error.hpp"

// They bound what a short tokenizer can make of a text. docs/reference/files.md lists them.

namespace wootz::limits {

// What a normaliser or a decoder puts in place of a match. The longest in NFKC has 33.
inline constexpr size_t replacement_bytes = 64;

inline constexpr size_t tokenizer_json_bytes = size_t{1} << 28;
// The parts of one Sequence, with those that it nests.
inline constexpr size_t tokenizer_steps = 64;
// What a post-processor puts around a text.
inline constexpr size_t layout_tokens = 1024;

// Steps in a row could otherwise multiply a text without end.
inline void require_modest_growth(size_t given_bytes, size_t made_bytes) {
  require(made_bytes <= replacement_bytes * (given_bytes + 2),
          "the tokenizer makes a text more than {} times as long, which is past the limit",
          replacement_bytes);
}

}  // namespace wootz::limits
