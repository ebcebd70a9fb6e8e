#pragma once

#include <optional>

#include "language/grammar/grammar.hpp"

namespace wootz::language {

// What regular expressions and GBNF have in common: characters, escapes, classes and repeats.
class SourceReader {
 public:
  // An Error calls the source `what`.
  SourceReader(std::string_view source, std::string_view what);

  std::string_view rest() const { return source_.substr(at_); }
  bool done() const { return at_ == source_.size(); }
  void skip(size_t bytes) { at_ += bytes; }
  bool take(std::string_view text);
  // Throws Error, with the place.
  [[noreturn]] void refuse(std::string_view why) const;

  // One character, which may be escaped.
  char32_t character();
  // \d, \w, \s or one of their opposites, as in JavaScript.
  std::optional<CharacterSet> shorthand();
  // The rest of a class, after its [.
  CharacterSet character_class();
  // *, +, ? or counts in braces.
  std::optional<Count> repeats();

  // Around what stands in parentheses.
  void enter();
  void leave();

 private:
  char32_t raw_character();
  char32_t hexadecimal(size_t digits);
  std::optional<int64_t> number();

  std::string_view source_, what_;
  size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace wootz::language
