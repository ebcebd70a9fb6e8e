#include "generation/prompt_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "base/error.hpp"
#include "base/file.hpp"
#include "generation/unicode.hpp"

namespace wootz::generation {
namespace {

using namespace std::string_view_literals;

struct WideEncoding {
  std::string_view mark;  // As long as one code unit.
  bool big_endian;
};

// UTF-32's first mark starts with UTF-16's.
constexpr WideEncoding wide_encodings[] = {
    {"\xff\xfe\0\0"sv, false}, {"\0\0\xfe\xff"sv, true}, {"\xff\xfe", false}, {"\xfe\xff", true}};

std::string from_wide(std::string_view bytes, const WideEncoding& encoding) {
  const size_t width = encoding.mark.size();
  const auto unit = [&](size_t at) {
    if (at + width > bytes.size()) return replacement_character;
    char32_t code = 0;
    for (size_t i = 0; i < width; ++i)
      code = code << 8 | static_cast<uint8_t>(bytes[at + (encoding.big_endian ? i : width - 1 - i)]);
    return code;
  };
  std::string text;
  for (size_t at = width; at < bytes.size(); at += width) {
    char32_t code = unit(at);
    if (width == 2 && (code & 0xfc00) == 0xd800 && (unit(at + width) & 0xfc00) == 0xdc00) {
      at += width;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? replacement_character : code);
  }
  return text;
}

std::string decoded(std::string_view bytes) {
  for (const WideEncoding& encoding : wide_encodings)
    if (bytes.starts_with(encoding.mark)) return from_wide(bytes, encoding);
  return valid_utf8(bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0));
}

}  // namespace

std::string prompt_text(std::string_view bytes, std::string_view name) {
  std::string text;
  char previous = 0;
  for (const char byte : decoded(bytes)) {
    if (byte == '\0')
      fail("{} has NUL bytes, so it is not text, or is UTF-16 without a byte-order mark; save it as UTF-8",
           escaped(name));
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return text;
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
    if (first && bytes.size() >= 4) prompt_text(bytes, name);
  }
  return prompt_text(bytes, name);
}

}  // namespace wootz::generation
