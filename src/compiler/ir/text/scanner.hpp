#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace wootz::ir::text {

// An offset into the text.
using Place = size_t;

// Reads the tokens of IR text, which it borrows, and reports mistakes with their line and a caret. Spaces and
// comments are skipped, but the end of a line is a token. Each `what` reads like "an operation".
class Scanner {
 public:
  Scanner(std::string_view text, std::string file_name);

  // Where the next token starts.
  Place here() const { return place_; }
  bool at_end() const { return place_ == text_.size(); }
  bool at_line_end() const { return at_end() || text_[place_] == '\n'; }
  bool at_integer() const;
  // A token that ends in a letter or a digit must be a whole word.
  bool at(std::string_view token) const;
  bool take(std::string_view token);
  void expect(std::string_view token);

  std::string_view word(std::string_view what);
  // The index of the word that comes next. A mistake suggests the nearest.
  size_t choice(std::string_view what, const std::vector<std::string_view>& words);
  // A word straight after a sigil, with the sigil: "%sum".
  std::string_view name(char sigil, std::string_view what);
  std::string quoted(std::string_view what);
  int64_t integer(int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  // Digits with a point or an exponent, as in "0.7" and "-1e-07". Empty if those do not come next.
  std::string_view take_float();
  // The number straight after a sigil, as in "#7".
  uint32_t number(char sigil, std::string_view what);
  // Whatever might be the value of an element, such as "-1e-5" or "nan(0x1)".
  std::string_view literal();

  void skip_blank_lines();
  void end_line();

  // "[a, b]". `read_item` is called at each.
  template <class ReadItem>
  void list(const ReadItem& read_item) {
    expect("[");
    while (!take("]")) {
      read_item();
      if (!take(",") && !at("]")) fail_expecting("',' or ']'");
    }
  }

  // Lines between braces. `read_line` is called at the start of each. Gives the place of the closing brace.
  template <class ReadLine>
  Place block(const ReadLine& read_line) {
    const Place opening = here();
    expect("{");
    for (end_line(); !at("}"); end_line()) {
      if (at_end()) fail_at(opening, "this '{' is never closed; is the file cut short?");
      read_line();
    }
    const Place closing = here();
    expect("}");
    return closing;
  }

  // Runs an action that knows nothing of the text, and gives its Error a place.
  template <class Action>
  auto blame(Place place, const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      fail_at(place, error.what());
    }
  }

  [[noreturn]] void fail_at(Place place, std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

 private:
  // The end of the word that starts at `from`.
  Place word_end(Place from) const;
  std::string_view consume_until(Place end);
  void skip_space();
  char escape(Place& place) const;

  std::string_view text_;
  std::string file_name_;
  Place place_ = 0;
};

// A token for a message: escaped, in quotes, and cut if it is long.
std::string shown(std::string_view token);

}  // namespace wootz::ir::text
