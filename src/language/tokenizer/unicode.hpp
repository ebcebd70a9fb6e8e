#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wootz::language {

inline constexpr char32_t replacement_character = 0xfffd;

// What some bytes start with. Anything but a whole character stands for one U+FFFD, by Unicode's rule of
// maximal subparts.
struct Character {
  enum State { whole, unfinished, invalid };
  char32_t code;
  size_t size;
  State state;
};

// The bytes must not be empty.
Character first_character(std::string_view bytes);
// Of valid UTF-8 that is not empty.
Character final_character(std::string_view text);
void append_utf8(std::string& text, char32_t code);

// The bytes as UTF-8, with U+FFFD for whatever is not.
std::string valid_utf8(std::string_view bytes);
// How many bytes at the end begin a character without finishing it.
size_t unfinished_bytes(std::string_view bytes);

enum class NormalForm : uint8_t { nfc, nfd, nfkc, nfkd };

// These take valid UTF-8.
std::string in_normal_form(std::string_view text, NormalForm form);
std::string lowercased(std::string_view text);

// The white space at either end of valid UTF-8, by Unicode's White_Space property.
size_t leading_space_bytes(std::string_view text);
size_t trailing_space_bytes(std::string_view text);
// Without the white space at either end, as Python's strip() and so a chat template's `trim` sees it.
std::string_view trimmed(std::string_view text);

}  // namespace wootz::language
