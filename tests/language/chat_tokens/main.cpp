// chat_tokens FILE MESSAGES VARIABLES on|off|default: prints the tokens of a conversation, for
// tests/python/test_chat_formats.py.

#include <iostream>

#include "base/file.hpp"
#include "language/chat/chat.hpp"

int main(int argc, char** argv) try {
  using namespace wootz::language;
  if (argc != 5) return 2;
  const Tokenizer tokenizer(wootz::gguf::Metadata(wootz::read_file(argv[1])));
  wootz::GenerateOptions options = {.chat = {.variables = argv[3]}};
  if (const std::string_view thinking = argv[4]; thinking != "default") options.thinking = thinking == "on";
  for (const Token token : encode_chat(tokenizer, render_chat(tokenizer, parse_messages(argv[2]), options)))
    std::cout << token << ' ';
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
