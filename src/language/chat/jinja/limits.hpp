#pragma once

#include <cstddef>
#include <cstdint>

// What a chat template may ask for, far above real use. docs/reference/text.md lists them.

namespace wootz::limits {

inline constexpr size_t template_source_bytes = size_t{1} << 20;
// Statements and expressions within each other, in the source.
inline constexpr int template_nesting = 256;
// The same as it runs, through all calls of macros.
inline constexpr int template_recursion = 1500;
// Lists and dicts within each other.
inline constexpr int template_value_nesting = 256;

// Many templates look through all messages for each message, so the steps grow with the variables.
inline constexpr uint64_t template_steps = 10'000'000;
inline constexpr uint64_t template_steps_per_value = 10'000;
inline constexpr uint64_t template_steps_per_byte = 100;

inline constexpr size_t template_memory_bytes = size_t{512} << 20;
// The output, and any other string.
inline constexpr size_t template_text_bytes = size_t{64} << 20;
inline constexpr int64_t template_range_items = 100'000;  // As in Jinja's sandbox.

}  // namespace wootz::limits
