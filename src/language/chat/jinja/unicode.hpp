#pragma once

#include <string>
#include <string_view>

#include "language/chat/jinja/budget.hpp"

// Characters, as Python sees them.

namespace wootz::jinja {

// A byte that is not part of valid UTF-8 is a character of its own, with a code among the surrogates.
struct Character {
  char32_t code;
  size_t begin;
  size_t end;
};

Character character_at(std::string_view bytes, size_t begin);
Character character_before(std::string_view bytes, size_t end);

// For a range-based `for`. Each character costs a step.
class Characters {
 public:
  explicit Characters(std::string_view bytes) : bytes_(bytes) { read(0); }

  Characters begin() const { return *this; }
  size_t end() const { return bytes_.size(); }
  bool operator!=(size_t end) const { return current_.begin != end; }
  Character operator*() const { return current_; }
  void operator++() { read(current_.end); }

 private:
  void read(size_t at) {
    spend();
    current_ = at < bytes_.size() ? character_at(bytes_, at) : Character{0, at, at};
  }

  std::string_view bytes_;
  Character current_{};
};

// Throws an Error for a surrogate, or a number that is no character's.
std::string to_utf8(char32_t code);
// As \xe9, \u20ac or \U0001f600.
std::string backslash_escape(char32_t code);

bool is_space(char32_t code);
bool is_line_break(char32_t code);
bool is_letter(char32_t code);
bool is_decimal(char32_t code);
bool is_alphanumeric(char32_t code);
bool is_printable(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);
bool is_title(char32_t code);
inline bool is_cased(char32_t code) { return is_lower(code) || is_upper(code) || is_title(code); }
// Whether it is skipped in deciding if a sigma ends a word.
bool is_case_ignorable(char32_t code);

enum class Case { lower, upper, title, folded };

// It may become several, as ß becomes SS.
std::u32string in_case(char32_t code, Case wanted);

}  // namespace wootz::jinja
