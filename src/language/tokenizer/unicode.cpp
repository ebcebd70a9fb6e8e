#include "language/tokenizer/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "base/error.hpp"

namespace wootz::language {
namespace {

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc does this by bubble sort, which takes hours on a megabyte of accents.
void order_combining_marks(std::vector<int32_t>& codes) {
  std::vector<std::tuple<int, size_t, int32_t>> run;
  for (size_t end = 0; end <= codes.size(); ++end) {
    if (const int rank = end < codes.size() ? combining_class(codes[end]) : 0) {
      run.emplace_back(rank, end, codes[end]);
      continue;
    }
    std::sort(run.begin(), run.end());
    for (size_t i = 0; i < run.size(); ++i) codes[end - run.size() + i] = std::get<2>(run[i]);
    run.clear();
  }
}

bool is_space(char32_t code) {
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<int32_t>(code));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B || property.bidi_class == UTF8PROC_BIDI_CLASS_S;
}

// Python adds the four separators of ASCII.
bool is_white_space(char32_t code) { return is_space(code) && (code < 0x1c || code > 0x1f); }

}  // namespace

Character first_character(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return {lead, 1, Character::whole};
  if (lead < 0xc2 || lead > 0xf4) return {replacement_character, 1, Character::invalid};
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  char32_t code = lead & (0x7fU >> size);
  for (size_t i = 1; i < size; ++i, low = 0x80, high = 0xbf) {
    if (i == bytes.size()) return {replacement_character, i, Character::unfinished};
    const auto byte = static_cast<uint8_t>(bytes[i]);
    if (byte < low || byte > high) return {replacement_character, i, Character::invalid};
    code = code << 6 | (byte & 0x3fU);
  }
  return {code, size, Character::whole};
}

Character final_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xc0) == 0x80) --start;
  return first_character(text.substr(start));
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  std::array<uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  text.append(reinterpret_cast<const char*>(bytes.data()), size);
}

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  size_t copied = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character character = first_character(bytes.substr(at));
    if (character.state != Character::whole) {
      append_utf8(text.append(bytes, copied, at - copied), replacement_character);
      copied = at + character.size;
    }
    at += character.size;
  }
  text.append(bytes, copied);
  return text;
}

size_t unfinished_bytes(std::string_view bytes) {
  for (size_t count = 1; count <= std::min<size_t>(3, bytes.size()); ++count)
    if (first_character(bytes.substr(bytes.size() - count)).state == Character::unfinished) return count;
  return 0;
}

std::string in_normal_form(std::string_view text, NormalForm form) {
  const bool composes = form == NormalForm::nfc || form == NormalForm::nfkc;
  const bool is_compatible = form == NormalForm::nfkc || form == NormalForm::nfkd;
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                     (is_compatible ? UTF8PROC_COMPAT : 0));
  // Nothing in ASCII changes or combines, nor in form C anything below U+0300.
  const int first_lead = form == NormalForm::nfc ? 0xcc : 0x80;
  if (std::ranges::all_of(text, [&](char byte) { return static_cast<uint8_t>(byte) < first_lead; }))
    return std::string(text);
  std::vector<int32_t> codes;
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.size);
    std::array<int32_t, 32> parts{};
    const auto count = utf8proc_decompose_char(static_cast<int32_t>(character.code), parts.data(),
                                               parts.size(), options, nullptr);
    invariant(count >= 0 && count <= std::ssize(parts), "a character decomposes into a few");
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
  }
  order_combining_marks(codes);
  if (composes) codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  std::string result;
  for (const int32_t code : codes) append_utf8(result, code);
  return result;
}

std::string lowercased(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_character(text);
    text.remove_prefix(character.size);
    append_utf8(result, utf8proc_tolower(static_cast<int32_t>(character.code)));
    if (character.code == U'\u0130') append_utf8(result, U'\u0307');  // The dotted capital I keeps its dot.
  }
  return result;
}

size_t leading_space_bytes(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_white_space(first_character(rest).code))
    rest.remove_prefix(first_character(rest).size);
  return text.size() - rest.size();
}

size_t trailing_space_bytes(std::string_view text) {
  std::string_view rest = text;
  while (!rest.empty() && is_white_space(final_character(rest).code))
    rest.remove_suffix(final_character(rest).size);
  return text.size() - rest.size();
}

std::string_view trimmed(std::string_view text) {
  size_t begin = 0;
  size_t end = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = first_character(text.substr(at));
    if (!is_space(character.code)) {
      if (end == 0) begin = at;
      end = at + character.size;
    }
    at += character.size;
  }
  return text.substr(begin, end - begin);
}

}  // namespace wootz::language
