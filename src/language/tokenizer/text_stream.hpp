#pragma once

#include "language/tokenizer/tokenizer.hpp"

namespace wootz::language {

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
  bool stopped() const { return stopped_; }

 private:
  std::string release(std::string_view text);

  Tokenizer tokenizer_;
  std::vector<std::string> stops_;
  std::string unfinished_;  // The first bytes of a character.
  std::string undecided_;   // The first characters of a stop string.
  bool drops_space_;
  bool stopped_ = false;
};

}  // namespace wootz::language
