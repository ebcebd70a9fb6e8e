#include "language/chat/jinja/strings.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "language/chat/jinja/printing.hpp"

namespace wootz::jinja {
namespace {

List reversed(const List& items) {
  List result;
  for (size_t i = items.size(); i-- > 0;) result.push_back(items[i]);
  return result;
}

List split_at_spaces(const Text& text, int64_t most, Side from) {
  List parts;
  for (Text rest = strip(text, {}, from); !rest.empty(); rest = strip(rest, {}, from)) {
    if (static_cast<int64_t>(parts.size()) == most) {
      parts.push_back(rest);
      break;
    }
    size_t word = 0;
    while (word < rest.size()) {
      spend();
      const Character c = from == Side::left ? character_at(rest.bytes(), word)
                                             : character_before(rest.bytes(), rest.size() - word);
      if (is_space(c.code)) break;
      word += c.end - c.begin;
    }
    const size_t cut = from == Side::left ? word : rest.size() - word;
    parts.push_back(from == Side::left ? rest.part(0, cut) : rest.from(cut));
    rest = from == Side::left ? rest.from(cut) : rest.part(0, cut);
  }
  return parts;
}

// A capital sigma has another small form at the end of a word.
bool ends_word(std::string_view bytes, Character sigma) {
  Character before = sigma;
  do {
    if (before.begin == 0) return false;
    spend();
    before = character_before(bytes, before.begin);
  } while (is_case_ignorable(before.code));
  if (!is_cased(before.code)) return false;
  for (const Character after : Characters(bytes.substr(sigma.end))) {
    if (!is_case_ignorable(after.code)) return !is_cased(after.code);
  }
  return true;
}

void append_in_case(Text& out, const Text& text, Character c, Case wanted) {
  const Text source = text.part(c.begin, c.end);
  if (!is_cased(c.code)) {
    out += source;
  } else if (c.code == U'\u03a3' && wanted == Case::lower && ends_word(text.bytes(), c)) {
    out.append("\u03c2", source.origin());
  } else {
    for (const char32_t code : in_case(c.code, wanted)) out.append(to_utf8(code), source.origin());
  }
}

}  // namespace

size_t count_characters(const Text& text) {
  if (text.known_ascii()) return text.size();
  spend(text.size() / 8);
  const std::string_view bytes = text.bytes();
  size_t count = 0;
  for (size_t at = 0; at < bytes.size(); at = character_at(bytes, at).end) ++count;
  return count;
}

size_t character_offset(const Text& text, size_t index) {
  if (text.known_ascii()) return std::min(index, text.size());
  const std::string_view bytes = text.bytes();
  size_t at = 0;
  for (; index > 0 && at < bytes.size(); --index) at = character_at(bytes, at).end;
  spend(at / 8);
  return at;
}

Text pick_characters(const Text& text, int64_t start, int64_t step, size_t count) {
  if (count == 0) return {};
  if (step == 1) {
    const Text rest = text.from(character_offset(text, start));
    return rest.part(0, character_offset(rest, count));
  }
  Text result;
  Character c = character_at(text.bytes(), character_offset(text, start));
  while (true) {
    result += text.part(c.begin, c.end);
    if (--count == 0) return result;
    spend(std::abs(step));
    for (int64_t i = 0; i < step && c.end < text.size(); ++i) c = character_at(text.bytes(), c.end);
    for (int64_t i = 0; i > step && c.begin > 0; --i) c = character_before(text.bytes(), c.begin);
  }
}

size_t find(std::string_view bytes, std::string_view needle, Side from) {
  if (needle.size() > bytes.size()) return not_found;
  if (from == Side::left) {
    const auto* found =
        static_cast<const char*>(memmem(bytes.data(), bytes.size(), needle.data(), needle.size()));
    spend(1 + (found ? found - bytes.data() + needle.size() : bytes.size()) / 16);
    return found ? found - bytes.data() : not_found;
  }
  // There is no memmem from the end. Search ever longer tails, reversed, so that a near match is cheap.
  const std::string backwards(needle.rbegin(), needle.rend());
  for (size_t tail = 2 * needle.size() + 64;; tail *= 2) {
    const std::string window(bytes.rbegin(), bytes.rbegin() + std::min(tail, bytes.size()));
    spend(window.size() / 16);
    const size_t found = find(window, backwards);
    if (found != not_found) return bytes.size() - found - needle.size();
    if (tail >= bytes.size()) return not_found;
  }
}

Text strip(const Text& text, const std::optional<Text>& characters, Side side) {
  const std::string_view bytes = text.bytes();
  const auto is_stripped = [&](Character c) {
    spend();
    if (!characters) return is_space(c.code);
    return find(characters->bytes(), bytes.substr(c.begin, c.end - c.begin)) != not_found;
  };
  size_t begin = 0;
  size_t end = bytes.size();
  while (side != Side::right && begin < end) {
    const Character c = character_at(bytes, begin);
    if (!is_stripped(c)) break;
    begin = c.end;
  }
  while (side != Side::left && begin < end) {
    const Character c = character_before(bytes, end);
    if (!is_stripped(c)) break;
    end = std::max(begin, c.begin);
  }
  return text.part(begin, end);
}

List split(const Text& text, const std::optional<Text>& separator, int64_t most, Side from) {
  List parts;
  if (separator) {
    require(!separator->empty(), "the separator is empty");
    Text rest = text;
    while (static_cast<int64_t>(parts.size()) != most) {
      const size_t at = find(rest.bytes(), separator->bytes(), from);
      if (at == not_found) break;
      Text before = rest.part(0, at);
      Text after = rest.from(at + separator->size());
      parts.push_back(from == Side::left ? before : after);
      rest = std::move(from == Side::left ? after : before);
    }
    parts.push_back(rest);
  } else {
    parts = split_at_spaces(text, most, from);
  }
  return from == Side::left ? parts : reversed(parts);
}

List split_lines(const Text& text, bool keep_ends) {
  List lines;
  size_t begin = 0;
  for (const Character c : Characters(text.bytes())) {
    if (c.begin < begin || !is_line_break(c.code)) continue;
    const size_t end = text.bytes().substr(c.begin).starts_with("\r\n") ? c.end + 1 : c.end;
    lines.push_back(text.part(begin, keep_ends ? end : c.begin));
    begin = end;
  }
  if (begin < text.size()) lines.push_back(text.from(begin));
  return lines;
}

Text replace(const Text& text, const Text& old, const Text& replacement, int64_t most) {
  Text result;
  Text rest = text;
  for (int64_t done = 0; done != most; ++done) {
    size_t at = find(rest.bytes(), old.bytes());
    // The empty string occurs once before each character, and at the end.
    if (old.empty() && done > 0) at = rest.empty() ? not_found : character_at(rest.bytes(), 0).end;
    if (at == not_found) break;
    result += rest.part(0, at);
    result += replacement;
    rest = rest.from(at + old.size());
  }
  return result + rest;
}

Text repeat(const Text& text, int64_t times) {
  Text result;
  for (Text doubled = text; times > 0; times /= 2) {
    if (times % 2) result += doubled;
    if (times > 1) doubled += doubled;
  }
  return result;
}

Text pad(const Text& text, int64_t width, const Text& fill, Side side) {
  require(count_characters(fill) == 1, "the fill must be one character");
  const auto length = static_cast<int64_t>(count_characters(text));
  if (width <= length) return text;
  const int64_t margin = width - length;
  const int64_t left = side == Side::both   ? margin / 2 + (margin & width & 1)
                       : side == Side::left ? margin
                                            : 0;
  return repeat(fill, left) + text + repeat(fill, margin - left);
}

Text change_case(const Text& text, Case wanted) {
  Text result;
  for (const Character c : Characters(text.bytes())) append_in_case(result, text, c, wanted);
  return result;
}

Text capitalize(const Text& text) {
  Text result;
  for (const Character c : Characters(text.bytes())) {
    append_in_case(result, text, c, c.begin == 0 ? Case::title : Case::lower);
  }
  return result;
}

Text title_case(const Text& text) {
  Text result;
  bool in_word = false;
  for (const Character c : Characters(text.bytes())) {
    append_in_case(result, text, c, in_word ? Case::lower : Case::title);
    in_word = is_cased(c.code);
  }
  return result;
}

Text swap_case(const Text& text) {
  Text result;
  for (const Character c : Characters(text.bytes())) {
    append_in_case(result, text, c,
                   is_upper(c.code)   ? Case::lower
                   : is_lower(c.code) ? Case::upper
                                      : Case::title);
  }
  return result;
}

bool is_all(const Text& text, Case wanted) {
  bool any = false;
  for (const Character c : Characters(text.bytes())) {
    if (!is_cased(c.code)) continue;
    if (!(wanted == Case::lower ? is_lower(c.code) : is_upper(c.code))) return false;
    any = true;
  }
  return any;
}

Text escape_characters(const Text& text, std::string (*escape)(char32_t code)) {
  Text result;
  size_t done = 0;
  for (const Character c : Characters(text.bytes())) {
    const std::string replacement = escape(c.code);
    if (replacement.empty()) continue;
    result += text.part(done, c.begin);
    result.append(replacement, text.part(c.begin, c.end).origin());
    done = c.end;
  }
  return result + text.from(done);
}

Text escape_html(const Value& value) {
  if (value.is_markup()) return value.text();
  return escape_characters(str(value), [](char32_t code) -> std::string {
    switch (code) {
      case '&': return "&amp;";
      case '<': return "&lt;";
      case '>': return "&gt;";
      case '\'': return "&#39;";
      case '"': return "&#34;";
      default: return {};
    }
  });
}

Value string_like(const Value& model, Text text) {
  return model.is_markup() ? Value::markup(std::move(text)) : Value(std::move(text));
}

}  // namespace wootz::jinja
