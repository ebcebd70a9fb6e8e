#include "tools/serve/openai/parameters.hpp"

#include <charconv>
#include <set>

#include "language/chat/chat_template.hpp"
#include "language/chat/jinja/json.hpp"
#include "tools/serve/limits.hpp"

namespace wootz::serve {
namespace {

using jinja::Value;

std::string within_schema_limit(const Field& field, std::string text) {
  if (text.size() > limits::request_schema_bytes)
    field.refuse(fmt::format("is over the limit of {} KiB", limits::request_schema_bytes >> 10));
  return text;
}

void read_stops(const Field& stop, GenerateOptions& options) {
  for (const Field& each : stop.value().is_string() ? std::vector{stop} : stop.items(limits::request_stops)) {
    std::string text = each.text(limits::request_stop_bytes);
    if (!text.empty()) options.stop.push_back(std::move(text));  // A form's blank box.
  }
}

void read_logit_bias(const Field& biases, language::Token tokens, GenerateOptions& options) {
  for (const auto& [key, bias] : biases.dict(limits::request_logit_biases)) {
    const std::string_view digits = key.text().bytes();
    language::Token token = -1;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), token);
    if (parsed.ptr != digits.data() + digits.size() || token < 0 || token >= tokens)
      biases.refuse(
          fmt::format("has the key '{}'; keys are token ids, from 0 to {}", excerpt(digits), tokens - 1));
    options.logit_bias[token] = Field(bias, fmt::format("logit_bias.{}", token)).number(-100, 100);
  }
}

// The object that has the details of one with this `type`.
Field details_of(const Field& typed, std::string_view type, Nesting nesting) {
  if (nesting == Nesting::flat) return typed;
  Fields outer(typed);
  Field details = outer.at(type);
  outer.ignore({"type", "cache_control"});
  outer.finish();
  return details;
}

// Of a tool, or of a reference to one.
Field function_of(const Field& tool, Nesting nesting) {
  Fields(tool).at("type").one_of({"function"});
  return details_of(tool, "function", nesting);
}

std::string function_name(const Field& tool, Nesting nesting) {
  return Fields(function_of(tool, nesting)).at("name").text(limits::request_function_name_bytes);
}

// As chat templates take it: nested, and with its keys in the client's order.
Value template_tool(const Field& tool, Nesting nesting) {
  const Field details = function_of(tool, nesting);
  Fields function(details);
  if (const auto field = function.find("description")) field->text();
  if (const auto field = function.find("parameters")) field->dict();
  function.ignore({"type", "name", "strict", "output_schema"});
  function.allow_only("defer_loading", "false");
  function.finish();
  jinja::Dict kept;
  for (const auto& [key, value] : details.dict())
    if (!value.is_none() && key.text().bytes() != "type") kept.set(key, value);
  jinja::Dict nested;
  nested.set("type", jinja::untrusted("function"));
  nested.set("function", std::move(kept));
  return nested;
}

// Narrows `names` to the tools that may be called.
void read_tool_choice(const Field& choice, Nesting nesting, std::set<std::string>& names,
                      GenerateOptions& options) {
  const auto read_mode = [&](const Field& field) {
    const std::string mode = field.one_of({"auto", "none", "required"});
    if (mode == "required" && names.empty()) field.refuse("requires a call, but there are no tools");
    if (mode != "auto") options.tool_choice = mode == "none" ? ToolChoice::none : ToolChoice::required;
  };
  const auto offered = [&](const Field& tool) {
    std::string name = function_name(tool, nesting);
    if (!names.contains(name)) tool.refuse(fmt::format("names '{}', which is not in 'tools'", excerpt(name)));
    return name;
  };
  if (choice.value().is_string()) return read_mode(choice);
  if (Fields(choice).at("type").one_of({"function", "allowed_tools"}) == "function") {
    options.tool_name = offered(choice);
    return;
  }
  Fields allowed(details_of(choice, "allowed_tools", nesting));
  std::set<std::string> kept;
  for (const Field& tool : allowed.at("tools").items()) kept.insert(offered(tool));
  names = std::move(kept);
  read_mode(allowed.at("mode"));
}

}  // namespace

void read_sampling(Fields& body, const language::Tokenizer& tokenizer, GenerateOptions& options) {
  if (const auto field = body.find("temperature")) options.temperature = field->number(0, 2);
  if (const auto field = body.find("top_p")) options.top_p = field->number(0, 1);
  // Clients of vLLM send -1 to keep all.
  if (const auto field = body.find("top_k"))
    options.top_k = std::max<int64_t>(field->integer(-1, INT32_MAX), 0);
  if (const auto field = body.find("min_p")) options.min_p = field->number(0, 1);
  if (const auto field = body.find("repeat_penalty")) options.repeat_penalty = field->number(0.01, 100);
  if (const auto field = body.find("presence_penalty")) options.presence_penalty = field->number(-2, 2);
  if (const auto field = body.find("frequency_penalty")) options.frequency_penalty = field->number(-2, 2);
  if (const auto field = body.find("seed")) options.seed = field->integer(INT64_MIN, INT64_MAX);
  if (const auto field = body.find("stop")) read_stops(*field, options);
  if (const auto field = body.find("logit_bias")) read_logit_bias(*field, tokenizer.size(), options);
  if (const auto field = body.find("regex")) options.regex = within_schema_limit(*field, field->text());
  if (const auto field = body.find("grammar")) options.grammar = within_schema_limit(*field, field->text());
  // Other servers have these, and some clients always send them.
  body.allow_only("repetition_penalty", "1");
  body.allow_only("typical_p", "1");
  body.allow_only("min_tokens", "0");
  body.allow_only("ignore_eos", "false");
  body.allow_only("skip_special_tokens", "true");
}

void read_format(const Field& format, Nesting nesting, GenerateOptions& options) {
  const std::string type = Fields(format).at("type").one_of({"text", "json_object", "json_schema"});
  Fields details(type == "json_schema" ? details_of(format, "json_schema", nesting) : format);
  options.json = type == "json_object";
  if (type == "json_schema") {
    const Field schema = details.at("schema");
    schema.dict();
    options.json_schema = within_schema_limit(schema, schema.json());
    details.ignore({"name", "description", "strict"});  // A schema is always enforced.
  }
  details.ignore({"type"});
  details.finish();
}

void read_tools(Fields& body, Nesting nesting, GenerateOptions& options) {
  const std::optional<Field> given = body.find("tools");
  if (given) within_schema_limit(*given, given->json());
  const std::vector<Field> tools = given ? given->items() : std::vector<Field>();
  std::set<std::string> names;
  for (const Field& tool : tools) {
    const std::string name = function_name(tool, nesting);
    if (name.empty() || !names.insert(name).second) tool.refuse("needs a name that no other tool has");
  }
  if (const auto field = body.find("tool_choice")) read_tool_choice(*field, nesting, names, options);
  options.parallel_tool_calls = body.flag("parallel_tool_calls", true);

  jinja::List allowed;
  for (const Field& tool : tools)
    if (names.contains(function_name(tool, nesting))) allowed.push_back(template_tool(tool, nesting));
  if (!allowed.empty()) options.chat.tools = jinja::to_json(allowed).bytes();
}

void read_template_options(Fields& body, const std::optional<Field>& reasoning_effort,
                           const language::Tokenizer& tokenizer, GenerateOptions& options) {
  options.separate_reasoning = body.flag("separate_reasoning", true);
  const std::optional<Field> given = body.find("chat_template_kwargs");
  if (!given && !reasoning_effort) return;
  const language::ChatTemplate chat(tokenizer, options.chat);
  jinja::Dict variables;
  if (reasoning_effort) {
    const std::string effort =
        reasoning_effort->one_of({"none", "minimal", "low", "medium", "high", "xhigh", "max"});
    const bool has_levels = chat.mentions("reasoning_effort");
    if (has_levels) variables.set("reasoning_effort", reasoning_effort->value());
    // "medium" is the API's default.
    if (!has_levels && effort != "none" && effort != "medium")
      reasoning_effort->refuse(
          "can be only 'none' or 'medium', since this model's chat template has no levels",
          "unsupported_value");
    if (chat.mentions("enable_thinking") || (effort == "none" && !has_levels))
      options.thinking = effort != "none";
  }
  for (const auto& [key, value] : given ? given->dict() : jinja::Dict()) {
    const std::string_view name = key.text().bytes();
    const Field field(value, "chat_template_kwargs." + excerpt(name));
    if (value.is_none()) continue;
    if (name == "enable_thinking" || (name == "thinking" && value.kind() == Value::Kind::boolean)) {
      options.thinking = field.flag();
    } else {
      if (!chat.mentions(name))
        field.refuse("is not read by this model's chat template", "unsupported_parameter");
      variables.set(key, value);
    }
  }
  options.chat.variables = jinja::to_json(std::move(variables)).bytes();
}

}  // namespace wootz::serve
