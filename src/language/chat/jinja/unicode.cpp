#include "language/chat/jinja/unicode.hpp"

#include <utf8proc.h>

#include <span>

#include "base/error.hpp"

namespace wootz::jinja {
namespace {

struct Range {
  char32_t first;
  char32_t last;
};

// Unicode's Other_Lowercase and Other_Uppercase, which utf8proc lacks.
constexpr Range other_lower[] = {
    {0xaa, 0xaa},       {0xba, 0xba},       {0x2b0, 0x2b8},     {0x2c0, 0x2c1},    {0x2e0, 0x2e4},
    {0x345, 0x345},     {0x37a, 0x37a},     {0x1d2c, 0x1d6a},   {0x1d78, 0x1d78},  {0x1d9b, 0x1dbf},
    {0x2071, 0x2071},   {0x207f, 0x207f},   {0x2090, 0x209c},   {0x2170, 0x217f},  {0x24d0, 0x24e9},
    {0x2c7c, 0x2c7d},   {0xa69c, 0xa69d},   {0xa770, 0xa770},   {0xa7f8, 0xa7f9},  {0xab5c, 0xab5f},
    {0x10780, 0x10780}, {0x10783, 0x10785}, {0x10787, 0x107b0}, {0x107b2, 0x107ba}};
constexpr Range other_upper[] = {
    {0x2160, 0x216f}, {0x24b6, 0x24cf}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};

bool within(std::span<const Range> ranges, char32_t code) {
  for (const Range& range : ranges) {
    if (code <= range.last) return code >= range.first;
  }
  return false;
}

utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<int32_t>(code)); }

std::u32string folded(char32_t code) {
  int32_t codes[4];
  const auto count =
      utf8proc_decompose_char(static_cast<int32_t>(code), codes, 4, UTF8PROC_CASEFOLD, nullptr);
  invariant(count >= 1 && count <= 4, "a character folds to at most three");
  return {codes, codes + count};
}

}  // namespace

Character character_at(std::string_view bytes, size_t begin) {
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data()) + begin;
  if (*start < 0x80) return {*start, begin, begin + 1};
  int32_t code = 0;
  const auto size = utf8proc_iterate(start, static_cast<utf8proc_ssize_t>(bytes.size() - begin), &code);
  if (size < 0) return {0xdc00u + *start, begin, begin + 1};
  return {static_cast<char32_t>(code), begin, begin + size};
}

Character character_before(std::string_view bytes, size_t end) {
  size_t begin = end - 1;
  while (begin > 0 && end - begin < 4 && (bytes[begin] & 0xc0) == 0x80) --begin;
  const Character found = character_at(bytes.substr(0, end), begin);
  return found.end == end ? found : character_at(bytes.substr(0, end), end - 1);
}

std::string to_utf8(char32_t code) {
  require(code <= 0x10ffff && utf8proc_codepoint_valid(static_cast<int32_t>(code)),
          "U+{:04X} is not a character that UTF-8 can hold", uint32_t{code});
  uint8_t bytes[4];
  return {bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(code), bytes)};
}

std::string backslash_escape(char32_t code) {
  if (code <= 0xff) return fmt::format("\\x{:02x}", uint32_t{code});
  if (code <= 0xffff) return fmt::format("\\u{:04x}", uint32_t{code});
  return fmt::format("\\U{:08x}", uint32_t{code});
}

bool is_space(char32_t code) {
  if (code < 0x80) return (code >= '\t' && code <= '\r') || (code >= 0x1c && code <= ' ');
  return code == 0x85 || (category(code) >= UTF8PROC_CATEGORY_ZS && category(code) <= UTF8PROC_CATEGORY_ZP);
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

bool is_letter(char32_t code) {
  return category(code) >= UTF8PROC_CATEGORY_LU && category(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_decimal(char32_t code) { return category(code) == UTF8PROC_CATEGORY_ND; }

bool is_alphanumeric(char32_t code) {
  return is_letter(code) ||
         (category(code) >= UTF8PROC_CATEGORY_ND && category(code) <= UTF8PROC_CATEGORY_NO);
}

bool is_printable(char32_t code) {
  return code == ' ' || (category(code) != UTF8PROC_CATEGORY_CN && category(code) < UTF8PROC_CATEGORY_ZS);
}

bool is_lower(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LL || within(other_lower, code); }
bool is_upper(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LU || within(other_upper, code); }
bool is_title(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LT; }

bool is_case_ignorable(char32_t code) {
  constexpr std::u32string_view within_words =
      U"'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a";
  switch (category(code)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK: return true;
    default: return within_words.find(code) != std::u32string_view::npos;
  }
}

std::u32string in_case(char32_t code, Case wanted) {
  const auto simple = [](auto map, char32_t c) {
    return static_cast<char32_t>(map(static_cast<int32_t>(c)));
  };
  if (wanted == Case::lower)
    return code == 0x130 ? U"i\u0307" : std::u32string{simple(utf8proc_tolower, code)};
  std::u32string codes = folded(code);
  if (wanted == Case::folded) return codes;

  // utf8proc has only the mappings to one character. The others follow from how the character folds.
  const bool iota_subscript = codes.size() > 1 && codes.back() == 0x3b9;
  const bool has_title_form = iota_subscript && is_title(simple(utf8proc_totitle, code));
  if (codes.size() == 1 || is_upper(code) || (wanted == Case::title && has_title_form)) {
    return {simple(wanted == Case::upper ? utf8proc_toupper : utf8proc_totitle, code)};
  }
  if (wanted == Case::title && iota_subscript) codes.back() = 0x345;
  for (char32_t& c : codes) {
    c = simple(utf8proc_toupper, c);
    if (wanted == Case::title && is_upper(c)) break;
  }
  return codes;
}

}  // namespace wootz::jinja
