#include "tools/serve/openai/conversation.hpp"

#include <map>

#include "tools/serve/limits.hpp"

namespace wootz::serve {
namespace {

struct Turn {
  std::string role;
  std::optional<std::string> content = {};
  std::string reasoning = {};
  std::vector<ToolCall> calls = {};
  std::string name = {};
  std::string call_id = {};  // Of the call that it answers.
};

void append_paragraph(std::optional<std::string>& text, std::string_view more) {
  if (!text) text.emplace();
  text->append(text->empty() || more.empty() ? "" : "\n\n").append(more);
}

// Parts are joined by line breaks, since most templates take only a string.
std::string read_content(const Field& content) {
  if (content.value().is_string()) return content.text();
  if (!content.value().is_list()) content.refuse("must be a string or a list of parts", "invalid_type");
  std::string text;
  for (const Field& each : content.items()) {
    Fields part(each);
    const std::string type =
        part.at("type").one_of({"text", "input_text", "output_text", "refusal", "reasoning_text"});
    text.append(text.empty() ? "" : "\n").append(part.at(type == "refusal" ? "refusal" : "text").text());
  }
  return text;
}

std::string optional_text(Fields& fields, std::string_view name) {
  const std::optional<Field> field = fields.find(name);
  return field ? field->text() : "";
}

ToolCall read_call(std::string id, Fields& function) {
  const std::optional<Field> given = function.find("arguments");
  // The API has JSON in a string, but some clients send the object.
  std::string arguments = !given ? "" : given->value().is_dict() ? given->json() : given->text();
  return {.id = std::move(id),
          .name = function.at("name").text(limits::request_function_name_bytes),
          .arguments = std::move(arguments)};
}

Turn read_turn(const Field& field) {
  Fields message(field);
  Turn turn{.role = message.at("role").one_of({"system", "developer", "user", "assistant", "tool"})};
  if (turn.role == "assistant") {
    for (const std::string_view name : {"refusal", "content"})
      if (const auto content = message.find(name)) append_paragraph(turn.content, read_content(*content));
    for (const std::string_view name : {"reasoning", "reasoning_content"})
      if (const auto reasoning = message.find(name)) turn.reasoning = reasoning->text();
    const std::optional<Field> calls = message.find("tool_calls");
    for (const Field& each : calls ? calls->items(limits::request_messages) : std::vector<Field>()) {
      Fields call(each);
      call.allow_only("type", R"("function")");
      Fields function(call.at("function"));
      turn.calls.push_back(read_call(optional_text(call, "id"), function));
    }
  } else {
    turn.content = read_content(message.at("content"));
  }
  turn.name = optional_text(message, "name");
  turn.call_id = optional_text(message, "tool_call_id");
  // What clients send back along with a reply, or add for other servers.
  message.ignore({"annotations", "parsed", "id", "cache_control", "provider_specific_fields"});
  message.finish();
  return turn;
}

// The API has an item for each of a turn's reasoning, text and calls, in that order.
void read_item(const Field& field, std::vector<Turn>& turns) {
  Fields item(field);
  const auto type_field = item.find("type");
  const std::string type =
      type_field ? type_field->one_of({"message", "reasoning", "function_call", "function_call_output"})
                 : "message";
  const auto assistant_turn = [&](bool may_have_text, bool may_have_calls) -> Turn& {
    if (turns.empty() || turns.back().role != "assistant" || (!may_have_text && turns.back().content) ||
        (!may_have_calls && !turns.back().calls.empty()))
      turns.push_back({.role = "assistant"});
    return turns.back();
  };
  if (type == "function_call_output") {
    turns.push_back({.role = "tool",
                     .content = read_content(item.at("output")),
                     .call_id = optional_text(item, "call_id")});
  } else if (type == "function_call") {
    assistant_turn(true, true).calls.push_back(read_call(item.at("call_id").text(), item));
  } else if (type == "reasoning") {
    if (const auto content = item.find("content"))
      assistant_turn(false, false).reasoning += read_content(*content);
  } else if (const std::string role = item.at("role").one_of({"system", "developer", "user", "assistant"});
             role == "assistant") {
    assistant_turn(false, true).content = read_content(item.at("content"));
  } else {
    turns.push_back({.role = role, .content = read_content(item.at("content"))});
  }
}

jinja::Value template_call(const ToolCall& call) {
  jinja::Dict function;
  function.set("name", jinja::untrusted(call.name));
  function.set("arguments", jinja::untrusted(call.arguments.empty() ? "{}" : call.arguments));
  jinja::Dict result;
  result.set("id", jinja::untrusted(call.id));
  result.set("type", jinja::untrusted("function"));
  result.set("function", std::move(function));
  return result;
}

jinja::Value template_message(const Turn& turn) {
  jinja::Dict message;
  message.set("role", jinja::untrusted(turn.role == "developer" ? "system" : turn.role));
  if (turn.content || turn.calls.empty()) message.set("content", jinja::untrusted(turn.content.value_or("")));
  if (!turn.reasoning.empty()) message.set("reasoning_content", jinja::untrusted(turn.reasoning));
  if (!turn.name.empty()) message.set("name", jinja::untrusted(turn.name));
  if (!turn.call_id.empty()) message.set("tool_call_id", jinja::untrusted(turn.call_id));
  jinja::List calls;
  for (const ToolCall& call : turn.calls) calls.push_back(template_call(call));
  if (!calls.empty()) message.set("tool_calls", std::move(calls));
  return message;
}

// Few templates know the developer, and many take just one system message. So the developer's become system
// messages, and join any that they adjoin.
language::Messages template_messages(std::vector<Turn> turns) {
  const auto instructs = [](const Turn& turn) { return turn.role == "system" || turn.role == "developer"; };
  std::map<std::string, std::string> called;  // Some templates name the function above its result.
  std::vector<Turn> merged;
  for (Turn& turn : turns) {
    for (const ToolCall& call : turn.calls) called[call.id] = call.name;
    if (turn.role == "tool" && turn.name.empty()) turn.name = called[turn.call_id];
    if (!merged.empty() && instructs(merged.back()) && instructs(turn) &&
        (turn.role == "developer" || merged.back().role == "developer")) {
      append_paragraph(merged.back().content, *turn.content);
    } else {
      merged.push_back(std::move(turn));
    }
  }
  language::Messages messages;
  for (const Turn& turn : merged) messages.push_back(template_message(turn));
  return messages;
}

}  // namespace

language::Messages read_messages(const Field& messages) {
  std::vector<Turn> turns;
  for (const Field& message : messages.items(limits::request_messages)) turns.push_back(read_turn(message));
  if (turns.empty()) messages.refuse("must have at least one message");
  return template_messages(std::move(turns));
}

language::Messages read_input(const std::optional<Field>& instructions, const Field& input) {
  std::vector<Turn> turns;
  if (instructions && !instructions->is(""))
    turns.push_back({.role = "developer", .content = instructions->text()});
  if (input.value().is_string()) {
    turns.push_back({.role = "user", .content = input.text()});
  } else {
    for (const Field& item : input.items(limits::request_messages)) read_item(item, turns);
  }
  if (turns.empty()) input.refuse("must have at least one message");
  return template_messages(std::move(turns));
}

}  // namespace wootz::serve
