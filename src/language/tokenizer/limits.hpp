#pragma once

#include <cstddef>

// They bound what a short tokenizer can make of a text. docs/files.md lists them.

namespace wootz::limits {

// What a normaliser or a decoder puts in place of a match. The longest in NFKC has 33.
inline constexpr size_t replacement_bytes = 64;

}  // namespace wootz::limits
