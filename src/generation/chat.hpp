#pragma once

#include "generation/chat_template.hpp"
#include "generation/tokenizer.hpp"
#include "wootz/generate_options.hpp"

namespace wootz::generation {

struct ChatOptions {
  // Whether a model that can think before it replies should. By default, as its template has it.
  std::optional<bool> thinking;
  // For templates that tell the model the date, as in "26 Jul 2024". By default, as the template has it.
  std::string date;
};

class ChatWriter;

// How a model expects a conversation to be written, recognised from the template in its file.
class ChatFormat {
 public:
  // Throws if the file has no template, or one that is not supported.
  ChatFormat(const gguf::Metadata& metadata, Tokenizer tokenizer);

  // The conversation, which ends with a user's message, up to where the reply starts. No message can write a
  // special token.
  std::vector<Token> encode(std::span<const Message> messages, const ChatOptions& options = {}) const;

 private:
  Tokenizer tokenizer_;
  ChatTemplate template_;
  void (*write_)(ChatWriter&);
};

}  // namespace wootz::generation
