#include "language/chat/chat.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"

// What a template does with a part of a conversation is found out by rendering a probe in its place.

namespace wootz::language {
namespace {

using jinja::Value;

std::optional<std::string> try_render(const ChatTemplate& chat, const Messages& messages) {
  try {
    return chat.render(messages).text;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Applies `change` to the arguments of each tool call that has them as a string. Null if none does.
template <class Change>
std::optional<Messages> with_changed_arguments(Messages messages, const Change& change) {
  bool any = false;
  const auto changed = [&](const Value& function) {
    const Value* arguments = field(function, "arguments");
    if (arguments == nullptr || !arguments->is_string()) return function;
    any = true;
    return with_field(function, "arguments", change(*arguments));
  };
  for (Value& message : messages) {
    const Value* calls = field(message, "tool_calls");
    if (calls == nullptr || !calls->is_list()) continue;
    jinja::List result;
    for (const Value& call : calls->items()) {
      const Value* function = field(call, "function");
      result.push_back(function != nullptr ? with_field(call, "function", changed(*function))
                                           : changed(call));
    }
    message = with_field(message, "tool_calls", std::move(result));
  }
  return any ? std::optional(std::move(messages)) : std::nullopt;
}

// OpenAI's clients give the arguments of past calls as JSON text. Some templates want that, but most want the
// object, and would quote the text again, put it in braces of their own, or fail.
void parse_arguments_if_wanted(const ChatTemplate& chat, Messages& messages) {
  constexpr std::string_view probe = R"({"probe": "of the arguments"})";
  const auto probed = with_changed_arguments(messages, [&](const Value&) { return jinja::untrusted(probe); });
  if (!probed) return;
  const std::string text = try_render(chat, *probed).value_or("");
  if (contains(text, probe) && !contains(text, fmt::format("{{{}}}", probe))) return;
  const auto parse = [](const Value& json) {
    return parse_json(json.text().empty() ? "{}" : json.text().bytes(), "the arguments of a tool call");
  };
  messages = with_changed_arguments(messages, parse).value_or(messages);
}

// OpenAI's clients give a message that only calls tools no content, and many templates fail without one. Some
// write the calls only if there is none, so an empty text must not make them vanish.
void fill_content_if_wanted(const ChatTemplate& chat, Messages& messages) {
  Messages filled = messages;
  Messages without_calls = messages;
  bool any = false;
  for (size_t i = 0; i < messages.size(); ++i) {
    if (field(messages[i], "tool_calls") == nullptr || field(messages[i], "content") != nullptr) continue;
    filled[i] = with_field(messages[i], "content", jinja::untrusted(""));
    without_calls[i] = with_field(filled[i], "tool_calls", Value());
    any = true;
  }
  if (!any || try_render(chat, messages)) return;
  if (const auto text = try_render(chat, filled); text && text != try_render(chat, without_calls))
    messages = std::move(filled);
}

// Most templates call the switch enable_thinking, and some call it thinking.
void set_thinking(ChatTemplate& chat, const Messages& messages, bool thinking) {
  if (chat.mentions("enable_thinking")) return chat.set("enable_thinking", Value::boolean(thinking));
  chat.set("thinking", Value::boolean(!thinking));
  const std::optional<std::string> opposite = try_render(chat, messages);
  chat.set("thinking", Value::boolean(thinking));
  const std::string text = chat.render(messages).text;
  const bool always_thinks = trimmed(text).ends_with("<think>");
  require(text != opposite || thinking == always_thinks, "this model's chat template cannot turn thinking {}",
          thinking ? "on" : "off");
}

// Many templates pass over a role that they do not know. The assistant's messages are not looked at, since
// templates shorten them on purpose.
void require_every_message(const ChatTemplate& chat, const Messages& messages) {
  // Digits, which no change of case and no escaping alters.
  const auto mark = [](size_t index) { return fmt::format("7391568204{:07}", index); };
  Messages probed = messages;
  std::vector<size_t> marked;
  for (size_t i = 0; i < messages.size(); ++i) {
    const Value* content = field(messages[i], "content");
    const jinja::Text* text = content != nullptr ? last_text(*content) : nullptr;
    if (text == nullptr || trimmed(text->bytes()).empty() || text_field(messages[i], "role") == "assistant")
      continue;
    // On both sides, as a template may keep only what is before or after a separator.
    const jinja::Text edge = jinja::untrusted(mark(i));
    probed[i] = with_field(messages[i], "content", with_last_text(*content, edge + *text + edge));
    marked.push_back(i);
  }
  const std::optional<std::string> text = try_render(chat, probed);
  if (!text) return;
  size_t at = 0;
  for (const size_t i : marked) {
    // Most come in order, and searching from the start for each would take quadratic time.
    at = text->find(mark(i), at);
    if (at == std::string::npos) at = text->find(mark(i));
    require(at != std::string::npos,
            "the chat template would leave out message {}, whose role is '{}'; move its text into a message "
            "from the user",
            i + 1, escaped(text_field(messages[i], "role")));
  }
}

// A template takes any object, and would make an empty turn of one whose keys are misspelled.
void require_role_and_content(const Messages& messages) {
  constexpr std::string_view contents[] = {"content", "tool_calls", "reasoning_content"};
  for (size_t i = 0; i < messages.size(); ++i) {
    require(!text_field(messages[i], "role").empty(), "message {} has no role", i + 1);
    const auto has = [&](std::string_view key) { return messages[i].dict().find(key) != nullptr; };
    require(std::ranges::any_of(contents, has), "message {} has no \"content\"", i + 1);
  }
}

}  // namespace

jinja::Rendering render_chat(const Tokenizer& tokenizer, Messages messages, const GenerateOptions& options) {
  require_role_and_content(messages);
  ChatTemplate chat(tokenizer, options.chat);
  parse_arguments_if_wanted(chat, messages);
  fill_content_if_wanted(chat, messages);
  if (options.thinking) set_thinking(chat, messages, *options.thinking);
  jinja::Rendering rendering = chat.render(messages);
  require_every_message(chat, messages);
  return rendering;
}

std::vector<Token> encode_chat(const Tokenizer& tokenizer, const jinja::Rendering& rendering) {
  std::vector<Passage> passages;
  passages.reserve(rendering.spans.size());
  for (const auto& [begin, end, origin] : rendering.spans)
    passages.push_back({rendering.text.substr(begin, end - begin), origin == jinja::Origin::trusted});
  std::vector<Token> tokens = tokenizer.encode_passages(passages, true);
  if (const std::optional<Token> bos = tokenizer.bos(); bos && tokenizer.adds_bos()) {
    const auto first = std::ranges::find_if(
        tokens, [&](Token token) { return token == bos || !trimmed(tokenizer.piece(token, true)).empty(); });
    if (first == tokens.end() || *first != *bos) tokens.insert(tokens.begin(), *bos);
  }
  return tokens;
}

}  // namespace wootz::language
