#include "generation/chat.hpp"

#include "base/error.hpp"

namespace wootz::generation {

ChatFormat::ChatFormat(const gguf::Metadata& metadata, Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), template_(metadata.text("tokenizer.chat_template")) {
  require(template_.find("<|im_start|>") != std::string::npos,
          "the chat template is not supported; Wootz supports ChatML");
}

std::vector<Token> ChatFormat::encode(std::span<const Message> messages, const ChatOptions&) const {
  std::vector<Passage> passages;
  for (const Message& message : messages)
    passages.insert(
        passages.end(),
        {{"<|im_start|>", true}, {message.role + "\n" + message.content}, {"<|im_end|>\n", true}});
  passages.push_back({"<|im_start|>assistant\n", true});
  return tokenizer_.encode_passages(passages);
}

}  // namespace wootz::generation
