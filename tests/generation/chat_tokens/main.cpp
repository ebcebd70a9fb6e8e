// Prints the tokens of a conversation, for tests/python/test_chat_formats.py.
// Usage: chat_tokens FILE on|off|default DATE [ROLE CONTENT]...

#include <iostream>

#include "base/file.hpp"
#include "generation/chat.hpp"

int main(int count, char** arguments) try {
  using namespace wootz::generation;
  const std::vector<std::string> words(arguments, arguments + count);
  const wootz::gguf::Metadata metadata(wootz::map_file(words.at(1)));
  ChatOptions options = {.date = words.at(3)};
  if (words[2] != "default") options.thinking = words[2] == "on";
  std::vector<wootz::Message> messages;
  for (size_t i = 4; i + 1 < words.size(); i += 2) messages.push_back({words[i], words[i + 1]});
  for (const Token token : ChatFormat(metadata, Tokenizer(metadata)).encode(messages, options))
    std::cout << token << ' ';
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
