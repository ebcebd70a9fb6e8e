#pragma once

#include "generation/tokenizer.hpp"

namespace wootz::generation {

struct Message {
  std::string role;  // "system", "user" or "assistant".
  std::string content;
};

struct ChatOptions {
  // Whether a model that can think before it replies should. By default, as its template has it.
  std::optional<bool> thinking;
  // For templates that tell the model the date, as in "26 Jul 2024". By default, as the template has it.
  std::string date;
};

// How a model expects a conversation to be written, recognised from the template in its file.
class ChatFormat {
 public:
  // Throws if the file has no template, or one that is not supported.
  ChatFormat(const gguf::Metadata& metadata, Tokenizer tokenizer);

  // The conversation, up to where the assistant's next reply starts.
  std::vector<Token> encode(std::span<const Message> messages, const ChatOptions& options = {}) const;

 private:
  Tokenizer tokenizer_;
  std::string template_;
};

}  // namespace wootz::generation
