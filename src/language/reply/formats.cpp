#include "language/reply/formats.hpp"

#include "base/error.hpp"
#include "language/chat/chat.hpp"

namespace wootz::language {
namespace {

constexpr std::string_view probe_tools =
    R"([{"type": "function", "function": {"name": "probe", "description": "A tool.",
  "parameters": {"type": "object", "properties": {"key": {"type": "string", "description": "A key."}}, "required": ["key"]}}}])";
constexpr std::string_view probe_messages = R"([{"role": "user", "content": "Call it."},
  {"role": "assistant", "tool_calls": [{"type": "function", "id": "123456789",
                                        "function": {"name": "probe", "arguments": "{\"key\": \"value\"}"}}]}])";

// Each with the probe's call as its templates write it, without white space.
const std::vector<std::pair<std::string_view, CallFormat>>& call_formats() {
  static const std::string name = R"(~{~"name"~:~")";
  static const std::string arguments = R"("~,~"arguments"~:)";
  static const std::vector<std::pair<std::string_view, CallFormat>> formats = {
      // Qwen 2.5 and 3, which took it from Hermes.
      {R"(<tool_call>{"name":"probe","arguments":{"key":"value"}}</tool_call>)",
       {.open = {"<tool_call>"},
        .before_name = {name},
        .after_name = {arguments},
        .tail = {"~}"},
        .close = "~</tool_call>"}},
      // Qwen 3 Coder and 3.5.
      {"<tool_call><function=probe><parameter=key>value</parameter></function></tool_call>",
       {.syntax = Syntax::xml,
        .open = {"<tool_call>"},
        .before_name = {"~<function="},
        .after_name = {">"},
        .tail = {"~</function>"},
        .close = "~</tool_call>"}},
      // Llama 3. The models often add the type, which they saw in the list of tools.
      {R"(<|end_header_id|>{"name":"probe","parameters":{"key":"value"}})",
       {.open = {"<|python_tag|>"},
        .may_start_unmarked = true,
        .before_name = {name, R"(~{~"type"~:~"function"~,~"name"~:~")"},
        .after_name = {R"("~,~"parameters"~:)"},
        .tail = {"~}"},
        .has_parallel_calls = false}},
      // Mistral, in three generations.
      {R"([TOOL_CALLS][{"name":"probe","arguments":{"key":"value"})",
       {.open = {"[TOOL_CALLS]~["},
        .before_name = {name},
        .after_name = {arguments},
        .tail = {"~}", R"(~,~"id"~:~"#"~})"},
        .close = "~]",
        .separator = "~,"}},
      {"[TOOL_CALLS]probe[CALL_ID]123456789[ARGS]{",
       {.open = {"[TOOL_CALLS]"}, .after_name = {"[CALL_ID]#[ARGS]", "[ARGS]"}}},
      {"[TOOL_CALLS]probe[ARGS]{", {.open = {"[TOOL_CALLS]"}, .after_name = {"[ARGS]"}}},
      // Gemma 4.
      {R"(<|tool_call>call:probe{key:<|"|>value<|"|>}<tool_call|>)",
       {.syntax = Syntax::gemma,
        .open = {"<|tool_call>"},
        .before_name = {"call:"},
        .close = "<tool_call|>",
        .quote = R"(<|"|>)"}},
      // gpt-oss. Its template names the tool before the channel, and the models mostly after it. A token may
      // join the dot to the name, so the grammar must take over before that.
      {"to=functions.probe<|channel|>commentary",
       {.open = {"<|channel|>commentary to=functions", "<|channel|>analysis to=functions", " to=functions"},
        .before_name = {"."},
        .after_name = {"~<|constrain|>json<|message|>", "<|message|>", " json<|message|>", " code<|message|>",
                       "<|channel|>commentary~json<|message|>",
                       "<|channel|>commentary~<|constrain|>json<|message|>",
                       "<|channel|>commentary<|message|>"},
        .has_parallel_calls = false}}};
  return formats;
}

void spell_pattern(const Tokenizer& tokenizer, std::string& pattern, std::vector<Token>& markers) {
  for (size_t at = 0; (at = pattern.find_first_of("<[", at)) != std::string::npos; ++at) {
    const size_t end = pattern.find_first_of(">]", at);
    if (end == std::string::npos) break;
    const std::vector<Token> tokens = tokenizer.encode(pattern.substr(at, end + 1 - at), false, true);
    if (tokens.size() != 1 || !tokenizer.is_special(tokens[0])) continue;
    pattern.replace(at, end + 1 - at, spell_special(tokens[0]));
    markers.push_back(tokens[0]);
  }
}

}  // namespace

const ThoughtFormat& usual_thought_format() {
  static const ThoughtFormat format{"<think>", "</think>", "\n\n"};
  return format;
}

std::optional<ThoughtFormat> thought_format(std::string_view source) {
  const auto has = [&](std::string_view text) { return source.find(text) != std::string_view::npos; };
  if (has("<|channel|>") && has("<|message|>"))
    return ThoughtFormat{
        .open = "<|channel|>analysis<|message|>",
        .close = "<|end|>",
        .next_message = "<|start|>assistant",
        .text_open = {"<|channel|>final<|message|>", "<|channel|>final~<|constrain|>json<|message|>"},
        .aside_open = {"<|channel|>commentary<|message|>"}};
  if (has("<channel|>")) return ThoughtFormat{"<|channel>thought", "<channel|>"};
  if (has("[THINK]")) return ThoughtFormat{"[THINK]", "[/THINK]"};
  if (has("<think>") || has("</think>")) return usual_thought_format();
  return std::nullopt;
}

CallFormat call_format(const Tokenizer& tokenizer, const TemplateOptions& options) {
  GenerateOptions probe;
  probe.chat = {.tools = std::string(probe_tools),
                .variables = options.variables,
                .add_generation_prompt = false,
                .chat_template = options.chat_template};
  std::string text;
  try {
    text = render_chat(tokenizer, parse_messages(probe_messages), probe).text;
  } catch (const Error&) {
    text.clear();  // A template that cannot write a call has no format for one.
  }
  std::erase_if(text, [](char c) { return white_space.find(c) != std::string_view::npos; });
  for (const auto& [sample, format] : call_formats())
    if (text.find(sample) != std::string::npos) return format;
  fail(
      "this model's chat template does not write tool calls in a format that Wootz can read; it reads those "
      "of Qwen, Llama 3, Mistral, Gemma 4 and gpt-oss. Leave out the tools, or give another template");
}

void spell_markers(const Tokenizer& tokenizer, ThoughtFormat& format, std::vector<Token>& markers) {
  for (std::string* pattern : {&format.open, &format.close, &format.next_message})
    spell_pattern(tokenizer, *pattern, markers);
  for (Patterns* patterns : {&format.text_open, &format.aside_open})
    for (std::string& pattern : *patterns) spell_pattern(tokenizer, pattern, markers);
}

void spell_markers(const Tokenizer& tokenizer, CallFormat& format, std::vector<Token>& markers) {
  for (std::string* pattern : {&format.close, &format.quote}) spell_pattern(tokenizer, *pattern, markers);
  for (Patterns* patterns : {&format.open, &format.after_name})
    for (std::string& pattern : *patterns) spell_pattern(tokenizer, pattern, markers);
}

}  // namespace wootz::language
