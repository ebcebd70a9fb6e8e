#include "tools/serve/openai/request.hpp"

#include "tools/serve/limits.hpp"
#include "tools/serve/openai/conversation.hpp"
#include "tools/serve/openai/parameters.hpp"

namespace wootz::serve {
namespace {

using language::Tokenizer;

void read_chat(Fields& body, const Tokenizer& tokenizer, CompletionRequest& request) {
  GenerateOptions& options = request.options;
  request.messages = read_messages(body.at("messages"));
  for (const std::string_view name : {"max_tokens", "max_completion_tokens"})  // The newer name wins.
    if (const auto field = body.find(name)) options.max_tokens = field->integer(0, INT64_MAX);
  if (const auto field = body.find("n")) options.n = field->integer(1, limits::request_choices);
  if (body.flag("logprobs", false)) options.logprobs = 0;
  if (const auto field = body.find("top_logprobs")) {
    const int64_t count = field->integer(0, limits::request_top_logprobs);
    if (!options.logprobs && count > 0) field->refuse("needs 'logprobs' to be true");
    if (options.logprobs) options.logprobs = count;
  }
  if (const auto field = body.find("response_format")) read_format(*field, Nesting::nested, options);
  read_tools(body, Nesting::nested, options);
  options.chat.continue_final_message = body.flag("continue_final_message", false);
  if (const auto field = body.find("add_generation_prompt"))
    options.chat.add_generation_prompt = field->flag();
  read_template_options(body, body.find("reasoning_effort"), tokenizer, options);
  body.allow_only("modalities", R"(["text"])");
  body.allow_only("verbosity", R"("medium")");
  body.ignore({"prediction"});  // It is only a hint for speed.
}

Prompt read_prompt(const Field& field, const Tokenizer& tokenizer) {
  if (field.value().is_string()) return {.text = field.text()};
  if (!field.value().is_list() || field.value().items().empty())
    field.refuse("must be a string, a list of tokens, or a list of either");
  Prompt prompt;
  for (const Field& token : field.items()) prompt.tokens.push_back(token.integer(0, tokenizer.size() - 1));
  return prompt;
}

void read_completion(Fields& body, const Tokenizer& tokenizer, CompletionRequest& request) {
  GenerateOptions& options = request.options;
  const Field prompt = body.at("prompt");
  const jinja::Value& value = prompt.value();
  const bool has_several = value.is_list() && !value.items().empty() && !value.items()[0].is_number();
  for (const Field& each : has_several ? prompt.items(limits::request_choices) : std::vector{prompt})
    request.prompts.push_back(read_prompt(each, tokenizer));
  if (const auto field = body.find("n"))
    options.n = field->integer(1, limits::request_choices / std::ssize(request.prompts));

  const auto max_tokens = body.find("max_tokens");
  options.max_tokens = max_tokens ? max_tokens->integer(0, INT64_MAX) : 16;  // OpenAI's default.
  if (const auto field = body.find("logprobs"))
    options.logprobs = field->integer(0, limits::request_top_logprobs);
  request.echoes_prompt = body.flag("echo", false);
  if (request.echoes_prompt && options.logprobs)
    body.at("echo").refuse("cannot go with 'logprobs': a prompt's tokens are not scored",
                           "unsupported_value");
  for (Prompt& each : request.prompts)
    if (!each.tokens.empty() && (request.echoes_prompt || options.logprobs))
      each.text = tokenizer.decode(each.tokens, true);
  if (const auto field = body.find("response_format")) read_format(*field, Nesting::nested, options);
  // A client of this endpoint writes the whole prompt, with any markup that the model needs.
  options.parse_special = body.flag("parse_special", true);
  if (const auto field = body.find("best_of"); field && field->integer(1, INT32_MAX) > options.n)
    field->refuse("above 'n' is not supported", "unsupported_value");
}

void read_response(Fields& body, const Tokenizer& tokenizer, CompletionRequest& request) {
  GenerateOptions& options = request.options;
  for (const std::string_view name : {"previous_response_id", "conversation", "prompt"}) {
    if (const auto field = body.find(name))
      field->refuse(
          "is not supported, since this server stores nothing; send all of the conversation in 'input'",
          "unsupported_parameter");
  }
  request.messages = read_input(body.find("instructions"), body.at("input"));
  if (const auto field = body.find("max_output_tokens")) options.max_tokens = field->integer(0, INT64_MAX);
  if (const auto field = body.find("include")) {
    // The other values ask for parts of items that this server never makes, or gives in the clear.
    for (const Field& item : field->items())
      if (item.text() == "message.output_text.logprobs") options.logprobs = 0;
  }
  if (const auto field = body.find("top_logprobs"))
    if (const int64_t count = field->integer(0, limits::request_top_logprobs)) options.logprobs = count;
  if (const auto field = body.find("text")) {
    Fields text(*field);
    if (const auto format = text.find("format")) read_format(*format, Nesting::flat, options);
    text.allow_only("verbosity", R"("medium")");
    text.finish();
  }
  read_tools(body, Nesting::flat, options);
  std::optional<Field> effort;
  if (const auto field = body.find("reasoning")) {
    Fields reasoning(*field);
    effort = reasoning.find("effort");
    for (const std::string_view name : {"summary", "generate_summary", "context"})
      reasoning.allow_only(name, R"("auto")");
    reasoning.allow_only("mode", R"("standard")");
    reasoning.finish();
  }
  read_template_options(body, effort, tokenizer, options);
  body.allow_only("background", "false");
  body.allow_only("truncation", R"("disabled")");
  body.ignore({"max_tool_calls", "client_metadata"});  // The first counts only OpenAI's built-in tools.

  constexpr std::pair<std::string_view, std::string_view> echoed[] = {
      {"instructions", "null"},
      {"max_output_tokens", "null"},
      {"metadata", "{}"},
      {"parallel_tool_calls", "true"},
      {"reasoning", "null"},
      {"temperature", "null"},
      {"tool_choice", R"("auto")"},
      {"tools", "[]"},
      {"top_p", "null"},
      {"text", R"({"format":{"type":"text"}})"}};
  for (const auto& [name, otherwise] : echoed) {
    const auto field = body.find(name);
    request.echoed_parameters.emplace_back(name,
                                           Json::verbatim(field ? field->json() : std::string(otherwise)));
  }
}

}  // namespace

CompletionRequest parse_request(Endpoint endpoint, std::string_view json, const Tokenizer& tokenizer) {
  Fields body = parse_body(json);
  CompletionRequest request{.endpoint = endpoint};
  read_sampling(body, tokenizer, request.options);
  switch (endpoint) {
    case Endpoint::chat: read_chat(body, tokenizer, request); break;
    case Endpoint::completions: read_completion(body, tokenizer, request); break;
    case Endpoint::responses: read_response(body, tokenizer, request); break;
  }
  request.stream = body.flag("stream", false);
  if (const auto field = body.find("stream_options")) {
    Fields stream(*field);
    request.streams_usage = stream.flag("include_usage", false);
    stream.ignore({"include_obfuscation"});
    stream.finish();
  }
  body.ignore({"model", "user", "metadata", "store", "safety_identifier", "service_tier", "prompt_cache_key",
               "prompt_cache_retention", "prompt_cache_options", "cache_prompt"});
  body.finish();
  return request;
}

}  // namespace wootz::serve
