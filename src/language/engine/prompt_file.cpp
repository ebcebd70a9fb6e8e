#include "language/engine/prompt_file.hpp"

#include <fcntl.h>
#include <iconv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <system_error>

#include "base/error.hpp"
#include "base/file.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

using namespace std::string_view_literals;

// The encoding that a byte-order mark selects, or null for UTF-8. UTF-32's first mark starts with UTF-16's.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : nullptr;
}

std::string with_plain_newlines(std::string_view text) {
  std::string plain;
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') plain += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return plain;
}

// Where the character after `before` stands, as an editor shows it.
std::string place_after(std::string_view before, size_t first_line) {
  const std::string text = with_plain_newlines(before);
  const std::string_view line = std::string_view(text).substr(text.rfind('\n') + 1);
  return fmt::format("line {}, column {}", first_line + std::ranges::count(text, '\n'),
                     1 + std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string from_wide(std::string_view bytes, const char* encoding, std::string_view name) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  require(reinterpret_cast<intptr_t>(converter) != -1,
          "{} is {}, which this system's iconv cannot convert; save it as UTF-8", escaped(name), encoding);
  const std::unique_ptr<void, decltype(&iconv_close)> closer(converter, iconv_close);
  std::string text(2 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read.
  char* out = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  const bool is_cut = errno == EINVAL;
  text.resize(text.size() - room);
  if (unread > 0)
    fail("{} starts as {}, but {} at {}; save it again, as UTF-8", escaped(name), encoding,
         is_cut ? "ends within a character" : "has an invalid character", place_after(text, 1));
  return text;
}

void refuse_nul(std::string_view text, std::string_view name) {
  require(text.find('\0') == std::string_view::npos,
          "{} has NUL bytes, so it is not text, or is UTF-16 without a byte-order mark; save it as UTF-8",
          escaped(name));
}

}  // namespace

void require_utf8(std::string_view text, std::string_view name, size_t first_line) {
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (character.state != Character::whole)
      fail("{} is not valid UTF-8: it has {} at {}; convert it to UTF-8, as with 'iconv -f CP1252 -t UTF-8'",
           escaped(name), escaped(text.substr(at, character.size)),
           place_after(text.substr(0, at), first_line));
    at += character.size;
  }
}

std::string prompt_text(std::string_view bytes, std::string_view name, size_t first_line) {
  const char* encoding = wide_encoding(bytes);
  const std::string text = encoding != nullptr
                               ? from_wide(bytes, encoding, name)
                               : std::string(bytes.substr(bytes.starts_with("\ufeff") ? 3 : 0));
  refuse_nul(text, name);
  require_utf8(text, name, first_line);
  return with_plain_newlines(text);
}

std::string read_prompt_file(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  const auto failed = [&] {
    const std::string reason = std::generic_category().message(errno);
    fail("cannot read {}: {}", escaped(name), reason);
  };
  const Descriptor file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) failed();
  std::string bytes;
  std::array<char, 16384> buffer{};
  while (const ssize_t count = read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) failed();
    const bool first = bytes.empty();
    bytes.append(buffer.data(), count);
    // A model given in place of a prompt is refused before gigabytes of it are read.
    if (first && bytes.size() >= 4 && wide_encoding(bytes) == nullptr) refuse_nul(bytes, name);
  }
  return prompt_text(bytes, name);
}

}  // namespace wootz::language
