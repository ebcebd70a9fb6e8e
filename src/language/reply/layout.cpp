#include "language/reply/layout.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/chat/chat_template.hpp"
#include "language/grammar/limits.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// Takes OpenAI's form, or the function alone.
std::map<std::string, Tool, std::less<>> read_tools(std::string_view json) {
  std::map<std::string, Tool, std::less<>> tools;
  require(json.size() <= limits::grammar_source_bytes,
          "the tools have {} bytes, and at most {} are supported", json.size(), limits::grammar_source_bytes);
  const jinja::Value list = parse_json(json.empty() ? "null" : json, "the tools");
  if (list.is_none()) return tools;
  for (const jinja::Value& item : list_of_dicts(list, "the tools")) {
    const jinja::Value* wrapped = field(item, "function");
    const jinja::Value& function = wrapped != nullptr ? *wrapped : item;
    const std::string_view name = text_field(function, "name");
    require(!name.empty() && name.size() < longest_word && std::ranges::all_of(name, is_name_character),
            "a tool's name must have 1 to {} letters, digits or any of _-.:/ but tool {} is named '{}'",
            longest_word - 1, tools.size() + 1, escaped(name.substr(0, longest_word)));
    const jinja::Value* parameters = field(function, "parameters");
    const jinja::Value* strict = field(function, "strict");
    Tool tool{parameters != nullptr ? *parameters : parse_json(R"({"properties": {}})", "a schema"),
              strict != nullptr && strict->is_integral() && strict->as_integer() != 0};
    require(tools.emplace(name, std::move(tool)).second, "two tools are named '{}'", name);
  }
  return tools;
}

ReplyLayout layout_with(const GenerateOptions& options, std::map<std::string, Tool, std::less<>> tools) {
  ReplyLayout layout;
  const std::array forms{options.json, !options.json_schema.empty(), !options.regex.empty(),
                         !options.grammar.empty()};
  require(std::ranges::count(forms, true) <= 1, "give only one of json, json_schema, regex and grammar");
  layout.has_form = std::ranges::count(forms, true) > 0;
  layout.has_raw_form = !options.regex.empty() || !options.grammar.empty();

  const std::string& name = options.tool_name;
  require(!tools.empty() || (options.tool_choice != ToolChoice::required && name.empty()),
          "tool_choice asks for a call, but there are no tools; give them with a chat");
  if (!name.empty()) {
    require(tools.contains(name), "tool_choice names '{}', which is not among the tools", escaped(name));
    require(options.tool_choice != ToolChoice::none, "tool_choice cannot both be none and name a tool");
    std::erase_if(tools, [&](const auto& tool) { return tool.first != name; });
  }
  layout.choice = tools.empty()  ? ToolChoice::none
                  : name.empty() ? options.tool_choice
                                 : ToolChoice::required;
  layout.tools = std::move(tools);
  return layout;
}

ReplyLayout::Start start_after(std::string_view prompt, const ThoughtFormat& thought,
                               const TemplateOptions& options) {
  using Start = ReplyLayout::Start;
  if (trimmed(prompt).ends_with(thought.open)) return Start::thought;
  if (options.continue_final_message)
    return options.continued_field == "content" ? Start::text : Start::thought;
  return trimmed(prompt).ends_with(thought.close) ? Start::after_thought : Start::reply;
}

}  // namespace

ReplyLayout text_layout(const GenerateOptions& options) { return layout_with(options, {}); }

ReplyLayout chat_layout(const Tokenizer& tokenizer, const GenerateOptions& options, std::string_view prompt) {
  ReplyLayout layout = layout_with(options, read_tools(options.chat.tools));
  const bool is_structured = layout.has_form || !layout.tools.empty();
  layout.separates_reasoning = options.separate_reasoning.value_or(is_structured);
  if (!is_structured && !layout.separates_reasoning) return layout;

  layout.thought = thought_format(template_source(tokenizer, options.chat));
  const ThoughtFormat marks = layout.thought.value_or(usual_thought_format());
  layout.start = start_after(prompt, marks, options.chat);
  layout.continues_thought = options.chat.continue_final_message && !trimmed(prompt).ends_with(marks.open);
  // A model may think though its template knows nothing of that. But a grammar must not invite it to.
  const bool is_free = !layout.has_form && layout.choice != ToolChoice::required;
  if (!layout.thought && (is_free || layout.start == ReplyLayout::Start::thought)) layout.thought = marks;
  if (layout.thought) spell_markers(tokenizer, *layout.thought, layout.markers);
  if (layout.tools.empty()) return layout;

  try {
    layout.calls = call_format(tokenizer, options.chat);
  } catch (const Error&) {
    if (layout.choice == ToolChoice::none) return layout;  // There is then no call to read.
    throw;
  }
  spell_markers(tokenizer, *layout.calls, layout.markers);
  layout.allows_parallel_calls =
      options.parallel_tool_calls && options.tool_name.empty() && layout.calls->has_parallel_calls;
  if (layout.calls->syntax == Syntax::xml)
    for (auto& [name, tool] : layout.tools) tool.types = property_types(tool.parameters);
  return layout;
}

}  // namespace wootz::language
