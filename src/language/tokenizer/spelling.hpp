#pragma once

#include <optional>
#include <string>
#include <string_view>

// How vocabularies spell text.

namespace wootz::language {

// How vocabularies of characters, as opposed to bytes, spell a space.
inline constexpr std::string_view space_mark = "\u2581";

// `from` must not be empty.
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// A byte-level vocabulary spells each byte as a visible character.
void append_byte_letters(std::string& spelling, std::string_view bytes);
// The reverse. A spelling with any other character is an added token, and stands for itself.
std::string bytes_of_letters(std::string_view spelling);

// The byte that a spelling of the form <0xHH> names.
std::optional<char> byte_named(std::string_view spelling);

}  // namespace wootz::language
