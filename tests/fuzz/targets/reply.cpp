// The input is a line of JSON with a chat template and tools, and then a reply, which is read whole and
// character by character. Both must give the same.

#include <algorithm>

#include "fuzz/target.hpp"
#include "language/chat/messages.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"
#include "language/reply/reply_parser.hpp"
#include "language/tokenizer/unicode.hpp"
#include "language/vocabulary_file.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  using namespace language;
  static const Tokenizer tokenizer = [] {
    test::VocabularyFile file = test::VocabularyFile::scored();
    for (const char* marker : {"[TOOL_CALLS]", "<|\"|>", "<|channel|>", "<|message|>"})
      file.add(marker, file.control);
    return file.tokenizer();
  }();
  const std::string_view json = input.text().substr(0, input.text().find('\n'));
  const jinja::Value request = parse_json(json, "the request");
  const GenerateOptions options = {.chat = {.tools = std::string(text_field(request, "tools")),
                                            .chat_template = std::string(text_field(request, "template"))},
                                   .separate_reasoning = field(request, "inline") == nullptr};
  int64_t steps = limits::grammar_writing_steps;
  const StepBudget budget(steps);
  const auto layout = std::make_shared<const ReplyLayout>(chat_layout(tokenizer, options, ""));

  std::vector<std::string> pieces;
  std::string whole;
  TextStream characters(tokenizer);
  for (const Token token :
       tokenizer.encode(input.text().substr(std::min(json.size() + 1, input.text().size())), false, true))
    whole += pieces.emplace_back(std::ranges::count(layout->markers, token) > 0 ? spell_special(token)
                                                                                : characters.push(token));
  const auto read = [&](const std::vector<std::string>& parts) {
    ReplyParser parser(tokenizer, layout, {"stop"});
    Reply reply;
    for (const std::string& part : parts) parser.push(part, reply);
    parser.finish(reply);
    std::vector<std::string> found = {reply.text, reply.reasoning};
    for (const ToolCall& call : reply.tool_calls) found.insert(found.end(), {call.name, call.arguments});
    for (const std::string& text : found)
      expect(valid_utf8(text) == text, "a part of the reply is not UTF-8");
    return found;
  };
  expect(read(pieces) == read({whole}), "the reply depends on how it falls into tokens");
}
