#include "language/chat/reply_message.hpp"

#include "language/chat/jinja/json.hpp"
#include "language/chat/messages.hpp"

namespace wootz::language {
namespace {

jinja::Value dict_of_call(const ToolCall& call) {
  jinja::Dict function;
  function.set("name", jinja::untrusted(call.name));
  function.set("arguments", jinja::untrusted(call.arguments));
  jinja::Dict whole;
  whole.set("id", jinja::untrusted(call.id));
  whole.set("type", jinja::untrusted("function"));
  whole.set("function", std::move(function));
  return whole;
}

}  // namespace

jinja::Value make_message(const Reply& reply) {
  jinja::Dict message = make_message("assistant", reply.text).dict();
  if (!reply.reasoning.empty()) message.set("reasoning_content", jinja::untrusted(reply.reasoning));
  jinja::List calls;
  for (const ToolCall& call : reply.tool_calls) calls.push_back(dict_of_call(call));
  if (!calls.empty()) message.set("tool_calls", std::move(calls));
  return message;
}

std::string tool_call_lines(const Reply& reply) {
  std::string lines;
  for (const ToolCall& call : reply.tool_calls) {
    if (!lines.empty() || !(reply.text.empty() || reply.text.ends_with('\n'))) lines += '\n';
    lines += jinja::to_json(dict_of_call(call)).bytes();
  }
  return lines;
}

}  // namespace wootz::language
