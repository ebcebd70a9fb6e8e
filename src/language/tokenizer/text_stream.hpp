#pragma once

#include <utility>

#include "language/tokenizer/tokenizer.hpp"

namespace wootz::language {

// Passes text on up to the first stop string, and holds back what may be the start of one.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> stops);

  std::string push(std::string_view text);
  std::string finish() { return std::exchange(undecided_, {}); }
  bool stopped() const { return stopped_; }

 private:
  std::vector<std::string> stops_;
  std::string undecided_;
  bool stopped_ = false;
};

// Turns tokens into text as they come. What it gives is valid UTF-8, and never part of a stop string.
class TextStream {
 public:
  // Set `starts_text` for a reply, as opposed to the continuation of a prompt: it drops the space that some
  // tokenizers put first.
  explicit TextStream(Tokenizer tokenizer, std::vector<std::string> stops = {}, bool starts_text = false);

  // The text that can be shown now that this token has come. It may be empty.
  std::string push(Token token);
  // Whatever is still held back, once no more tokens will come.
  std::string finish();
  // Whether a stop string has appeared. Nothing from its start onwards is given.
  bool stopped() const { return stops_.stopped(); }

 private:
  Tokenizer tokenizer_;
  StopStrings stops_;
  std::string unfinished_;  // The first bytes of a character.
  bool drops_space_;
};

}  // namespace wootz::language
