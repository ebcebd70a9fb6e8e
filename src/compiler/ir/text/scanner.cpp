#include "compiler/ir/text/scanner.hpp"

#include <algorithm>
#include <charconv>

#include "base/nearest.hpp"

namespace wootz::ir::text {
namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
constexpr std::string_view no_break_space = "\xc2\xa0";  // Text copied from a web page has these.

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool continues_character(char c) { return (c & 0xc0) == 0x80; }
size_t characters_in(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

// Safe for a terminal, with one column for a tab, and with backslashes as they were typed.
std::string displayed(std::string_view text) {
  std::string result;
  for (size_t cut = 0; (cut = text.find_first_of("\\\t")) != text.npos; text.remove_prefix(cut + 1)) {
    result += escaped(text.substr(0, cut)) + (text[cut] == '\t' ? ' ' : '\\');
  }
  return result + escaped(text);
}

// A line, and under it a caret at the place where `before` and `after` meet.
std::string excerpt(std::string_view before, std::string_view after) {
  constexpr size_t reach = 100;
  const std::string left =
      before.size() > reach ? "..." + displayed(before.substr(before.size() - reach)) : displayed(before);
  return fmt::format("{}{}{}\n{}^", left, displayed(after.substr(0, reach)),
                     after.size() > reach ? "..." : "", std::string(characters_in(left), ' '));
}

}  // namespace

std::string shown(std::string_view token) {
  constexpr size_t longest = 60;
  return fmt::format("'{}{}'", displayed(token.substr(0, longest)), token.size() > longest ? "..." : "");
}

Scanner::Scanner(std::string_view text, std::string file_name)
    : text_(text), file_name_(std::move(file_name)) {
  if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
  skip_space();
  skip_blank_lines();
}

void Scanner::skip_space() {
  for (;; place_ += no_break_space.size()) {
    place_ = std::min(text_.find_first_not_of(" \t\r", place_), text_.size());
    if (!text_.substr(place_).starts_with(no_break_space)) break;
  }
  if (!at_end() && text_[place_] == ';') place_ = std::min(text_.find('\n', place_), text_.size());
}

Place Scanner::word_end(Place from) const {
  while (from < text_.size() && is_word(text_[from])) ++from;
  return from;
}

std::string_view Scanner::consume_until(Place end) {
  const std::string_view token = text_.substr(place_, end - place_);
  place_ = end;
  skip_space();
  return token;
}

bool Scanner::at_integer() const {
  const Place digit = place_ + (at("-") ? 1 : 0);
  return digit < text_.size() && is_digit(text_[digit]);
}

bool Scanner::at(std::string_view token) const {
  const Place end = place_ + token.size();
  return text_.substr(place_).starts_with(token) && (!is_word(token.back()) || word_end(end) == end);
}

bool Scanner::take(std::string_view token) {
  if (!at(token)) return false;
  consume_until(place_ + token.size());
  return true;
}

void Scanner::expect(std::string_view token) {
  if (!take(token)) fail_expecting(shown(token));
}

std::string_view Scanner::word(std::string_view what) {
  if (word_end(place_) == place_) fail_expecting(what);
  return consume_until(word_end(place_));
}

size_t Scanner::choice(std::string_view what, const std::vector<std::string_view>& words) {
  const Place place = here();
  const std::string_view given = word(what);
  const auto found = std::ranges::find(words, given);
  if (found != words.end()) return found - words.begin();
  fail_at(place, fmt::format("{} is not {}; did you mean '{}'?", shown(given), what, nearest(given, words)));
}

std::string_view Scanner::name(char sigil, std::string_view what) {
  if (!at({&sigil, 1}) || word_end(place_ + 1) == place_ + 1) fail_expecting(what);
  return consume_until(word_end(place_ + 1));
}

// `place` is at a backslash, and moves to the last character of the escape.
char Scanner::escape(Place& place) const {
  const std::string_view rest = text_.substr(place + 1, 3);
  if (rest.starts_with('"') || rest.starts_with('\\')) return text_[++place];
  uint8_t byte = 0;
  if (rest.size() != 3 || rest[0] != 'x' ||
      std::from_chars(&rest[1], &rest[2] + 1, byte, 16).ptr != &rest[2] + 1) {
    fail_at(place, R"(a backslash must start \", \\ or \xNN)");
  }
  place += 3;
  return static_cast<char>(byte);
}

std::string Scanner::quoted(std::string_view what) {
  if (!at("\"")) fail_expecting(fmt::format("{} in double quotes", what));
  std::string result;
  for (Place place = place_ + 1; place < text_.size() && text_[place] != '\n'; ++place) {
    if (text_[place] == '"') {
      consume_until(place + 1);
      return result;
    }
    result += text_[place] == '\\' ? escape(place) : text_[place];
  }
  fail_at(here(), "this string is not closed on its line");
}

int64_t Scanner::integer(int64_t min, int64_t max) {
  if (!at_integer()) fail_expecting("an integer");
  const Place place = here();
  const std::string_view token = consume_until(word_end(place + 1));
  int64_t value = 0;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), value);
  if (end != token.data() + token.size()) fail_at(place, fmt::format("{} is not an integer", shown(token)));
  if (error != std::errc() || value < min || value > max)
    fail_at(place, fmt::format("{} is not between {} and {}", shown(token), min, max));
  return value;
}

std::string_view Scanner::take_float() {
  if (!at_integer()) return {};
  Place end = word_end(place_ + 1);
  if (text_.substr(end).starts_with('.')) end = word_end(end + 1);
  if (text_[end - 1] == 'e' && text_.find_first_of("+-", end) == end) end = word_end(end + 1);
  return text_.substr(place_, end - place_).find_first_of(".e") == text_.npos ? "" : consume_until(end);
}

uint32_t Scanner::number(char sigil, std::string_view what) {
  if (!at({&sigil, 1}) || place_ + 1 == text_.size() || !is_digit(text_[place_ + 1])) fail_expecting(what);
  ++place_;
  return static_cast<uint32_t>(integer(0, UINT32_MAX));
}

std::string_view Scanner::literal() {
  Place end = place_;
  while (end < text_.size() &&
         (is_word(text_[end]) || std::string_view("+-.()").find(text_[end]) != text_.npos))
    ++end;
  if (end == place_) fail_expecting("a number");
  return consume_until(end);
}

void Scanner::skip_blank_lines() {
  while (take("\n")) continue;
}

void Scanner::end_line() {
  if (!at_line_end()) fail_expecting("the end of the line");
  skip_blank_lines();
}

void Scanner::fail_at(Place place, std::string_view message) const {
  const std::string_view read = text_.substr(0, place);
  const std::string_view before = read.substr(read.rfind('\n') + 1);
  std::string_view after = text_.substr(place, text_.find('\n', place) - place);
  if (after.ends_with('\r')) after.remove_suffix(1);
  fail("{}:{}:{}: {}\n{}", escaped(file_name_), std::ranges::count(read, '\n') + 1, characters_in(before) + 1,
       message, excerpt(before, after));
}

void Scanner::fail_expecting(std::string_view what) const {
  if (at_line_end())
    fail_at(here(), fmt::format("expected {}, but the {} ends", what, at_end() ? "file" : "line"));
  Place end = word_end(place_ + 1);
  while (end < text_.size() && continues_character(text_[end])) ++end;
  const bool foreign_comment = at("# ") || at("//");
  fail_at(here(), fmt::format("expected {}, but found {}{}", what, shown(text_.substr(place_, end - place_)),
                              foreign_comment ? "; a comment starts with ';'" : ""));
}

}  // namespace wootz::ir::text
