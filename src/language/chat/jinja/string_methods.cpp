#include <algorithm>

#include "base/error.hpp"
#include "language/chat/jinja/access.hpp"
#include "language/chat/jinja/formatting.hpp"
#include "language/chat/jinja/methods.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/strings.hpp"

namespace wootz::jinja {
namespace {

// What markup does to text that is put into it.
Text inserted(const Value& self, const Value& value) {
  return self.is_markup() ? escape_html(value) : value.text();
}

List strings_like(const Value& self, const List& parts) {
  if (!self.is_markup()) return parts;
  List result;
  for (const Value& part : parts) result.push_back(Value::markup(part.text()));
  return result;
}

// The part of a string that the arguments `start` and `end` select.
struct Window {
  Text text;
  int64_t start = 0;
};

// Nothing if it starts after its end, where not even the empty string is found.
std::optional<Window> window(const Text& text, Argument start, Argument end) {
  if (!start.is_set() && !end.is_set()) return Window{text};
  const auto size = static_cast<int64_t>(count_characters(text));
  const auto bound = [&](int64_t at) { return at < 0 ? std::max<int64_t>(at + size, 0) : at; };
  const int64_t first = start.is_set() ? bound(start->as_integer()) : 0;
  const int64_t last = end.is_set() ? std::min(bound(end->as_integer()), size) : size;
  if (first > last) return {};
  return Window{pick_characters(text, first, 1, last - first), first};
}

bool has_affix(const Text& text, const Text& affix, Side side) {
  spend_on_bytes(affix.size());
  return side == Side::left ? text.bytes().starts_with(affix.bytes()) : text.bytes().ends_with(affix.bytes());
}

template <Text (*change)(const Text&)>
Value changed(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return string_like(self, change(self.text()));
}

template <Case wanted>
Text to_case(const Text& text) {
  return change_case(text, wanted);
}

template <Side side>
Value stripped(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind_positional({"chars?"});
  return string_like(self, strip(self.text(), characters.text_if_set(), side));
}

template <Side side>
Value padded(const Value& self, const Arguments& arguments) {
  const auto [width, fill] = arguments.bind_positional({"width", "fillchar?"});
  return string_like(
      self, pad(self.text(), width->as_integer(), fill ? inserted(self, *fill) : trusted(" "), side));
}

Value zero_filled(const Value& self, const Arguments& arguments) {
  const auto [width] = arguments.bind_positional({"width"});
  const Text& text = self.text();
  const size_t sign = text.bytes().starts_with('-') || text.bytes().starts_with('+');
  const int64_t digits = std::max<int64_t>(width->as_integer(), 0) - static_cast<int64_t>(sign);
  return string_like(self,
                     text.part(0, sign) + pad(text.from(sign), digits, {"0", text.origin()}, Side::left));
}

Value expand_tabs(const Value& self, const Arguments& arguments) {
  const auto [size] = arguments.bind({"tabsize?"});
  const int64_t tab = size.integer_or(8);
  Text out;
  int64_t column = 0;
  for (const Character c : Characters(self.text().bytes())) {
    const Text source = self.text().part(c.begin, c.end);
    const int64_t width = c.code != '\t' ? 1 : tab > 0 ? tab - column % tab : 0;
    out += c.code == '\t' ? repeat({" ", source.origin()}, width) : source;
    column = c.code == '\n' || c.code == '\r' ? 0 : column + width;
  }
  return string_like(self, out);
}

template <Side from>
Value parts(const Value& self, const Arguments& arguments) {
  const auto [separator, most] = arguments.bind({"sep?", "maxsplit?"});
  return strings_like(self, split(self.text(), separator.text_if_set(), most.integer_or(-1), from));
}

Value lines(const Value& self, const Arguments& arguments) {
  const auto [keep_ends] = arguments.bind({"keepends?"});
  return strings_like(self, split_lines(self.text(), keep_ends.integer_or(0) != 0));
}

template <Side from>
Value partition(const Value& self, const Arguments& arguments) {
  const auto [separator] = arguments.bind_positional({"sep"});
  require(!separator->text().empty(), "the separator is empty");
  const Text& text = self.text();
  size_t begin = find(text.bytes(), separator->text().bytes(), from);
  size_t end = begin + separator->text().size();
  if (begin == not_found) begin = end = from == Side::left ? text.size() : 0;
  // The middle is cut from the string. The separator has the same bytes, but may be trusted where they are
  // not.
  return Value::tuple(strings_like(self, {text.part(0, begin), text.part(begin, end), text.from(end)}));
}

template <Side from>
Value position(const Value& self, const Arguments& arguments) {
  const auto [needle, start, end] = arguments.bind_positional({"sub", "start?", "end?"});
  const std::string_view wanted = needle->text().bytes();
  const std::optional<Window> within = window(self.text(), start, end);
  const size_t at = within ? find(within->text.bytes(), wanted, from) : not_found;
  if (at == not_found) return Value::integer(-1);
  return Value::integer(within->start + static_cast<int64_t>(count_characters(within->text.part(0, at))));
}

template <Side from>
Value index(const Value& self, const Arguments& arguments) {
  Value at = position<from>(self, arguments);
  require(at.as_integer() >= 0, "`{}` did not find the substring", arguments.callee);
  return at;
}

Value count_substring(const Value& self, const Arguments& arguments) {
  const auto [needle, start, end] = arguments.bind_positional({"sub", "start?", "end?"});
  const Text& wanted = needle->text();
  const std::optional<Window> within = window(self.text(), start, end);
  if (!within) return Value::integer(0);
  return Value::integer(wanted.empty() ? count_characters(within->text) + 1
                                       : split(within->text, wanted).size() - 1);
}

template <Side side>
Value has_any_affix(const Value& self, const Arguments& arguments) {
  const auto [affixes, start, end] = arguments.bind_positional({"affix", "start?", "end?"});
  const std::optional<Window> within = window(self.text(), start, end);
  for (const Value& affix : affixes->kind() == Value::Kind::tuple ? affixes->items() : List{*affixes}) {
    spend();
    const Text& wanted = affix.text();
    if (within && has_affix(within->text, wanted, side)) return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Side side>
Value without_affix(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind_positional({"affix"});
  const Text& text = self.text();
  if (!has_affix(text, affix->text(), side)) return self;
  const size_t size = affix->text().size();
  return string_like(self, side == Side::left ? text.from(size) : text.part(0, text.size() - size));
}

Value replaced(const Value& self, const Arguments& arguments) {
  const auto [old, replacement, most] = arguments.bind_positional({"old", "new", "count?"});
  return string_like(self,
                     replace(self.text(), old->text(), inserted(self, *replacement), most.integer_or(-1)));
}

Value join(const Value& self, const Arguments& arguments) {
  const auto [iterable] = arguments.bind_positional({"iterable"});
  const List items = to_list(*iterable);
  Text out;
  for (const Value& item : items) {
    spend();
    if (&item != items.begin()) out += self.text();
    out += inserted(self, item);
  }
  return string_like(self, out);
}

Value format(const Value& self, const Arguments& arguments) {
  return format_with_braces(self, arguments.positional, arguments.keywords);
}

Value format_map(const Value& self, const Arguments& arguments) {
  const auto [mapping] = arguments.bind_positional({"mapping"});
  return format_with_braces(self, {}, mapping->dict());
}

template <bool (*test)(char32_t), bool if_empty = false>
Value all_characters(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  for (const Character c : Characters(self.text().bytes())) {
    if (!test(c.code)) return Value::boolean(false);
  }
  return Value::boolean(if_empty || !self.text().empty());
}

bool is_ascii(char32_t code) { return code < 0x80; }

// Which other numerals and letters count is not in utf8proc's tables.
bool is_digit(char32_t code) {
  require(is_decimal(code) || is_letter(code) || !is_alphanumeric(code),
          "`isdigit` is not supported for U+{:04X}", uint32_t{code});
  return is_decimal(code);
}

bool is_numeric(char32_t code) {
  require(code < 0x3400 || !is_letter(code), "`isnumeric` is not supported for U+{:04X}", uint32_t{code});
  return is_alphanumeric(code) && !is_letter(code);
}

template <Case wanted>
Value all_in_case(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::boolean(is_all(self.text(), wanted));
}

Value is_title_case(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  bool any = false;
  bool in_word = false;
  for (const Character c : Characters(self.text().bytes())) {
    if (is_cased(c.code) && is_lower(c.code) != in_word) return Value::boolean(false);
    in_word = is_cased(c.code);
    any |= in_word;
  }
  return Value::boolean(any);
}

constexpr Builtin methods[] = {
    {"capitalize", changed<capitalize>},
    {"casefold", changed<to_case<Case::folded>>},
    {"center", padded<Side::both>},
    {"count", count_substring},
    {"encode", nullptr},
    {"endswith", has_any_affix<Side::right>},
    {"expandtabs", expand_tabs},
    {"find", position<Side::left>},
    {"format", format},
    {"format_map", format_map},
    {"index", index<Side::left>},
    {"isalnum", all_characters<is_alphanumeric>},
    {"isalpha", all_characters<is_letter>},
    {"isascii", all_characters<is_ascii, true>},
    {"isdecimal", all_characters<is_decimal>},
    {"isdigit", all_characters<is_digit>},
    {"isidentifier", nullptr},
    {"islower", all_in_case<Case::lower>},
    {"isnumeric", all_characters<is_numeric>},
    {"isprintable", all_characters<is_printable, true>},
    {"isspace", all_characters<is_space>},
    {"istitle", is_title_case},
    {"isupper", all_in_case<Case::upper>},
    {"join", join},
    {"ljust", padded<Side::right>},
    {"lower", changed<to_case<Case::lower>>},
    {"lstrip", stripped<Side::left>},
    {"maketrans", nullptr},
    {"partition", partition<Side::left>},
    {"removeprefix", without_affix<Side::left>},
    {"removesuffix", without_affix<Side::right>},
    {"replace", replaced},
    {"rfind", position<Side::right>},
    {"rindex", index<Side::right>},
    {"rjust", padded<Side::left>},
    {"rpartition", partition<Side::right>},
    {"rsplit", parts<Side::right>},
    {"rstrip", stripped<Side::right>},
    {"split", parts<Side::left>},
    {"splitlines", lines},
    {"startswith", has_any_affix<Side::left>},
    {"strip", stripped<Side::both>},
    {"swapcase", changed<swap_case>},
    {"title", changed<title_case>},
    {"translate", nullptr},
    {"upper", changed<to_case<Case::upper>>},
    {"zfill", zero_filled},
};

}  // namespace

std::span<const Builtin> string_methods() { return methods; }

}  // namespace wootz::jinja
