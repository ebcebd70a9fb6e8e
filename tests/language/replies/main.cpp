// replies FILE: follows replies with the file's tokenizer, for tests/python/replies.py. It reads a request
// from each line, and answers on one, both in JSON.

#include <cmath>
#include <iostream>
#include <random>

#include "base/file.hpp"
#include "base/format.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/chat/messages.hpp"
#include "language/grammar/notation.hpp"
#include "language/reply/reply_stream.hpp"

namespace {

using namespace wootz;
using namespace wootz::language;
using jinja::Value;

GenerateOptions options_of(const Value& request) {
  const auto text = [&](std::string_view key) { return std::string(text_field(request, key)); };
  const auto flag = [&](std::string_view key) {
    const Value* value = field(request, key);
    return value != nullptr ? std::optional(value->as_integer() != 0) : std::nullopt;
  };
  const std::string choice = text("tool_choice");
  GenerateOptions options = {.chat = {.tools = text("tools"),
                                      .continue_final_message = !text("continues").empty(),
                                      .continued_field = text("continues"),
                                      .chat_template = text("template")},
                             .json = flag("json") == true,
                             .json_schema = text("json_schema"),
                             .regex = text("regex"),
                             .grammar = text("grammar"),
                             .tool_choice = choice == "none"       ? ToolChoice::none
                                            : choice == "required" ? ToolChoice::required
                                                                   : ToolChoice::automatic,
                             .tool_name = text("tool_name"),
                             .parallel_tool_calls = flag("parallel_tool_calls") != false,
                             .separate_reasoning = flag("separate_reasoning")};
  if (!text("stop").empty()) options.stop = {text("stop")};
  return options;
}

// After the scripted tokens, a request with a seed goes on with any that are allowed, and prefers the
// favoured ones.
std::string answer(const Tokenizer& tokenizer, ReplyStreams& streams, const Value& request) {
  const GenerateOptions options = options_of(request);
  ReplyStream stream = std::move(field(request, "prompt") != nullptr
                                     ? streams.for_chat(options, text_field(request, "prompt"))[0]
                                     : streams.for_text(options, true)[0]);
  const jinja::List& script = field(request, "tokens")->items();
  const Value* seed = field(request, "seed");
  std::mt19937_64 random(seed != nullptr ? seed->as_integer() : 0);
  Reply reply;
  int refused = 0, argument_parts = 0;
  for (size_t i = 0; !reply.ending && i < script.size() + (seed != nullptr ? 3000 : 0); ++i) {
    std::vector<float> logits(tokenizer.size());
    if (stream.is_constrained()) stream.constrain(logits);
    std::vector<Token> allowed;
    if (i < script.size()) {
      allowed = {static_cast<Token>(script[i].as_integer())};
    } else if (random() % 4 == 0) {
      for (const Value& token : field(request, "favoured")->items())
        if (logits[token.as_integer()] == 0) allowed.push_back(static_cast<Token>(token.as_integer()));
    }
    if (allowed.empty()) {
      for (Token token = 0; token < tokenizer.size(); ++token)
        if (logits[token] == 0) allowed.push_back(token);
    }
    const Token token = allowed[random() % allowed.size()];
    refused += std::isinf(logits[token]) ? 1 : 0;
    Reply part;
    part.ending = stream.push(token, part);
    argument_parts += static_cast<int>(part.tool_calls.size());
    reply += part;
  }
  Reply last = {.ending = reply.ending};
  stream.finish(last);
  reply += last;

  std::string calls;
  for (const ToolCall& call : reply.tool_calls)
    calls +=
        fmt::format(R"({}{{"index": {}, "id": "{}", "name": "{}", "arguments": {}}})",
                    calls.empty() ? "" : ", ", call.index, call.id, call.name, json_string(call.arguments));
  const char* ending = !reply.ending                        ? "none"
                       : reply.ending == Ending::tool_calls ? "tool_calls"
                       : reply.ending == Ending::end_token  ? "end_token"
                                                            : "stop_string";
  return fmt::format(
      R"({{"text": {}, "reasoning": {}, "calls": [{}], "ending": "{}", "refused": {}, "argument_parts": {}, "reasoning_tokens": {}}})",
      json_string(reply.text), json_string(reply.reasoning), calls, ending, refused, argument_parts,
      stream.reasoning_tokens());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const Tokenizer tokenizer(gguf::Metadata(read_file(argv[1])));
  ReplyStreams streams(tokenizer);
  for (std::string line; std::getline(std::cin, line); std::cout.flush()) {
    try {
      std::cout << answer(tokenizer, streams, jinja::parse_json(line)) << '\n';
    } catch (const Error& error) {
      std::cout << R"({"error": )" << json_string(error.what()) << "}\n";
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
