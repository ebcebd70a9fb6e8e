#pragma once

#include <cstdint>
#include <optional>

#include "language/chat/jinja/unicode.hpp"
#include "language/chat/jinja/value.hpp"

// Python's operations on strings. Each byte of a result has the origin of the byte that it was made from.

namespace wootz::jinja {

inline constexpr size_t not_found = std::string_view::npos;

enum class Side { left, right, both };

size_t count_characters(const Text& text);
// Where the character with this index starts, or the size of the text.
size_t character_offset(const Text& text, size_t index);
// `count` characters, from the one at `start`.
Text pick_characters(const Text& text, int64_t start, int64_t step, size_t count);

// The byte offset of the first or last occurrence. Takes linear time, whatever the needle.
size_t find(std::string_view bytes, std::string_view needle, Side from = Side::left);

// Without `characters`, strips white space.
Text strip(const Text& text, const std::optional<Text>& characters, Side side = Side::both);
// Without a separator, splits at runs of white space. A negative `most` sets no limit.
List split(const Text& text, const std::optional<Text>& separator, int64_t most = -1, Side from = Side::left);
List split_lines(const Text& text, bool keep_ends = false);
Text replace(const Text& text, const Text& old, const Text& replacement, int64_t most = -1);
Text repeat(const Text& text, int64_t times);
// Adds `fill` on that side, up to `width` characters.
Text pad(const Text& text, int64_t width, const Text& fill, Side side);

Text change_case(const Text& text, Case wanted);
Text capitalize(const Text& text);
Text title_case(const Text& text);
Text swap_case(const Text& text);
// Python's islower and isupper.
bool is_all(const Text& text, Case wanted);

// Replaces each character for which `escape` gives anything.
Text escape_characters(const Text& text, std::string (*escape)(char32_t code));
// What MarkupSafe makes of a value: markup as it is, and anything else printed and escaped for HTML.
Text escape_html(const Value& value);
// A string that is markup if `model` is.
Value string_like(const Value& model, Text text);

}  // namespace wootz::jinja
