#include "language/tokenizer/spelling.hpp"

#include <array>
#include <charconv>

#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// A byte's letter is its own in Latin-1, or the next free one from U+0100.
struct Alphabet {
  std::array<char32_t, 256> letters{};
  std::array<std::optional<char>, 512> bytes{};

  constexpr Alphabet() {
    char32_t next_free = 256;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      letters[byte] = visible ? byte : next_free++;
      bytes[letters[byte]] = std::optional(static_cast<char>(byte));
    }
  }
};
constexpr Alphabet alphabet;

}  // namespace

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text, 0, at).append(to);
    text.remove_prefix(at + from.size());
  }
  result.append(text);
  return result;
}

void append_byte_letters(std::string& spelling, std::string_view bytes) {
  for (const char byte : bytes) append_utf8(spelling, alphabet.letters[static_cast<uint8_t>(byte)]);
}

std::string bytes_of_letters(std::string_view spelling) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character letter = first_character(rest);
    const auto byte = letter.code < alphabet.bytes.size() ? alphabet.bytes[letter.code] : std::nullopt;
    if (!byte) return std::string(spelling);
    bytes += *byte;
    rest.remove_prefix(letter.size);
  }
  return bytes;
}

std::optional<char> byte_named(std::string_view spelling) {
  uint8_t byte = 0;
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>') ||
      std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5])
    return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace wootz::language
