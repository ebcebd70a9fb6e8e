#include "language/chat/chat_template.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

using jinja::Value;

constexpr size_t npos = std::string_view::npos;

// Each variable, with the name of its key as GGUF spells it.
constexpr std::pair<std::string_view, std::string_view> special_tokens[] = {
    {"bos_token", "bos"},     {"eos_token", "eos"}, {"unk_token", "unknown"}, {"sep_token", "seperator"},
    {"pad_token", "padding"}, {"cls_token", "cls"}, {"mask_token", "mask"}};

// Some templates make a special token of a role, as in '<|' + role + '|>'. Only these roles can become one.
constexpr std::string_view standard_roles[] = {"system", "developer", "user",    "assistant",  "model",
                                               "tool",   "function",  "ipython", "observation"};

// What a message's thought may be called, in order of preference.
constexpr std::string_view reasoning_fields[] = {"reasoning_content", "thinking", "reasoning"};

jinja::Dict variables_of(const Tokenizer& tokenizer, const TemplateOptions& options) {
  const Value given = parse_json(options.variables.empty() ? "{}" : options.variables, "the variables");
  require(given.is_dict(), "the variables must be an object, not a {}", given.type_name());
  for (const std::string_view name : {"messages", "tools", "add_generation_prompt"})
    require(given.dict().find(name) == nullptr, "'{}' cannot be among the variables; give it on its own",
            name);
  jinja::Dict variables = given.dict();

  for (const auto& [variable, key] : special_tokens) {
    if (const Value* own = given.dict().find(variable)) {
      if (own->is_string()) variables.set(variable, jinja::trusted(own->text().bytes()));
    } else if (const std::optional<Token> token = tokenizer.named(key)) {
      variables.set(variable, jinja::trusted(tokenizer.piece(*token, true)));
    }
  }
  if (const Value* documents = field(given, "documents")) {
    list_of_dicts(*documents, "the documents");
  } else {
    variables.set("documents", Value());
  }
  const Value tools = parse_json(options.tools.empty() ? "null" : options.tools, "the tools");
  if (!tools.is_none()) list_of_dicts(tools, "the tools");
  variables.set("tools", tools);

  const bool prompts = options.add_generation_prompt.value_or(!options.continue_final_message);
  require(!prompts || !options.continue_final_message,
          "add_generation_prompt starts a new message, so it cannot go with continue_final_message");
  variables.set("add_generation_prompt", Value::boolean(prompts));
  return variables;
}

std::string_view choose_source(const gguf::Metadata& metadata, std::string_view asked, bool has_tools) {
  constexpr std::string_view default_key = "tokenizer.chat_template";
  constexpr std::string_view prefix = "tokenizer.chat_template.";
  if (asked.find('{') != npos) return asked;
  const auto key_of = [&](std::string_view name) {
    return name.empty() || name == "default" ? std::string(default_key) : fmt::format("{}{}", prefix, name);
  };
  if (asked.empty() && has_tools && metadata.has(key_of("tool_use"))) asked = "tool_use";
  if (metadata.has(key_of(asked))) return metadata.text(key_of(asked));

  std::string names = metadata.has(default_key) ? "default" : "";
  for (const std::string_view key : metadata.keys_under(prefix))
    names += (names.empty() ? "" : ", ") + escaped(key.substr(prefix.size()));
  require(!names.empty(),
          "the file has no chat template, so it may be a base model; give it a plain prompt, or use its "
          "instruct version");
  fail("the file has no chat template called '{}'; choose one of {}",
       asked.empty() ? "default" : escaped(asked), names);
}

jinja::Template parsed(std::string_view source) {
  try {
    return jinja::Template(source);
  } catch (const Error& error) {
    fail(
        "the chat template is not valid: {}. Give another template, or write the prompt yourself and have "
        "special tokens parsed",
        error.what());
  }
}

// As `transformers` hands it on: without the fields that are None, and with its thought under each name that
// templates read.
Value normalized(const Value& message) {
  const Value* thought = nullptr;
  for (const std::string_view name : reasoning_fields)
    if (thought == nullptr) thought = field(message, name);
  jinja::Dict result;
  if (thought != nullptr) result.set("thinking", *thought);
  for (const auto& [key, value] : message.dict())
    if (!value.is_none()) result.set(key, value);
  if (thought != nullptr) result.set("reasoning_content", *thought);
  if (const std::string_view role = text_field(message, "role"); std::ranges::count(standard_roles, role) > 0)
    result.set("role", jinja::trusted(role));
  return result;
}

void truncate(jinja::Rendering& rendering, size_t size) {
  rendering.text.resize(size);
  std::erase_if(rendering.spans, [&](const jinja::Rendering::Span& span) { return span.begin >= size; });
  if (!rendering.spans.empty()) rendering.spans.back().end = size;
}

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

}  // namespace

std::string_view template_source(const Tokenizer& tokenizer, const TemplateOptions& options) {
  const bool has_tools = !options.tools.empty() && trimmed(options.tools) != "null";
  return choose_source(tokenizer.metadata(), options.chat_template, has_tools);
}

ChatTemplate::ChatTemplate(const Tokenizer& tokenizer, const TemplateOptions& options)
    : variables_(variables_of(tokenizer, options)),
      source_(template_source(tokenizer, options)),
      template_(parsed(source_)),
      continues_(options.continue_final_message),
      continued_field_(options.continued_field) {}

bool ChatTemplate::mentions(std::string_view word) const {
  for (size_t at = source_.find(word); at != npos && !word.empty(); at = source_.find(word, at + 1))
    if ((at == 0 || !is_word_character(source_[at - 1])) && !is_word_character(source_[at + word.size()]))
      return true;
  return false;
}

jinja::Rendering ChatTemplate::render(const Messages& messages) const {
  require(!messages.empty(), "the conversation is empty; give at least one message");
  Messages normal(messages.size());
  std::ranges::transform(messages, normal.begin(), normalized);
  return continues_ ? run_into_last(std::move(normal)) : run(normal);
}

jinja::Rendering ChatTemplate::run(const Messages& messages) const {
  jinja::List list;
  for (const Value& message : messages) list.push_back(message);
  jinja::Dict variables = variables_;
  variables.set("messages", std::move(list));
  try {
    return template_.render(variables);
  } catch (const Error& error) {
    fail("the chat template fails on this conversation: {}", error.what());
  }
}

// A mark after the text that is continued shows where the template has put its end, and whether it has
// trimmed the white space there.
jinja::Rendering ChatTemplate::run_into_last(Messages messages) const {
  constexpr std::string_view mark = "END_OF_THE_CONTINUED_TEXT ";
  const std::string& name = continued_field_;
  const Value last = messages.back();
  const Value* content = field(last, name);
  const jinja::Text* text = content != nullptr ? last_text(*content) : nullptr;
  if (text == nullptr) fail("the last message has no text in '{}' to continue", escaped(name));

  const Value marked = with_last_text(*content, *text + jinja::untrusted(mark));
  messages.back() = with_field(last, name, marked);
  if (std::ranges::count(reasoning_fields, name) > 0) {
    for (const std::string_view alias : reasoning_fields)
      if (field(last, alias) != nullptr && text_field(last, alias) == text->bytes())
        messages.back() = with_field(messages.back(), alias, marked);
  }

  jinja::Rendering rendering = run(messages);
  const std::string_view all = rendering.text;
  const size_t end = all.rfind(trimmed(mark));
  require(end != npos && all.find(trimmed(text->bytes())) != npos,
          "the chat template does not write all of the last message's '{}', so it cannot be continued",
          escaped(name));
  const std::string_view kept = trimmed(all.substr(0, end));
  truncate(rendering, all.substr(end).starts_with(mark) ? end : kept.data() - all.data() + kept.size());
  return rendering;
}

}  // namespace wootz::language
