#include "generation/chat_template.hpp"

#include <algorithm>

#include "base/split.hpp"

namespace wootz::generation {
namespace {

bool is_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

char take(std::string_view& source) {
  const char c = source[0];
  source.remove_prefix(1);
  return c;
}

// From after the opening quote.
std::string take_string(std::string_view& source, char quote) {
  std::string text;
  while (!source.empty()) {
    char c = take(source);
    if (c == quote) break;
    if (c == '\\' && !source.empty()) {
      c = take(source);
      c = c == 'n' ? '\n' : c == 't' ? '\t' : c;
    }
    text += c;
  }
  return text;
}

// A statement, an expression, or the text between them.
struct Tag {
  std::string code;
  std::vector<std::string> strings;

  bool is(std::string_view keyword) const {
    return code.starts_with(keyword) && (code.size() == keyword.size() || !is_word(code[keyword.size()]));
  }
  bool has(std::string_view text) const { return code.find(text) != std::string::npos; }
};

Tag take_code(std::string_view& source, std::string_view closer) {
  Tag tag;
  source.remove_prefix(source.substr(2).starts_with('-') ? 3 : 2);
  for (char previous = 0; !source.empty() && !source.starts_with(closer);) {
    const char c = take(source);
    if (c == '\'' || c == '"') {
      tag.code += '\'' + tag.strings.emplace_back(take_string(source, c)) + '\'';
    } else if (c != ' ' && c != '\t' && c != '\r' && c != '\n' && !(c == '-' && source.starts_with(closer))) {
      if (is_word(c) && !is_word(previous) && !tag.code.empty() && is_word(tag.code.back())) tag.code += ' ';
      tag.code += c;
    }
    previous = c;
  }
  source.remove_prefix(std::min(source.size(), closer.size()));
  return tag;
}

Tag take_tag(std::string_view& source) {
  if (source.starts_with("{{")) return take_code(source, "}}");
  if (source.starts_with("{%")) return take_code(source, "%}");
  if (source.starts_with("{#")) {
    source.remove_prefix(std::min(source.find("#}"), source.size() - 2) + 2);
    return {};
  }
  std::string text(1, take(source));
  while (!source.empty() && !source.starts_with("{{") && !source.starts_with("{%") &&
         !source.starts_with("{#"))
    text += take(source);
  return {'\'' + text + '\'', {text}};
}

bool is_prose(std::string_view text) {
  return std::ranges::count_if(split_words(text),
                               [](std::string_view word) { return std::ranges::any_of(word, is_word); }) >= 4;
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source) {
  // For each open block, whether it or one around it is of no concern to a plain conversation.
  std::vector<bool> aside = {false};
  while (!source.empty()) {
    const Tag tag = take_tag(source);
    plain_ += '{' + tag.code + '}';
    const bool continues = tag.is("elif") || tag.is("else");
    if ((continues || tag.is("endif") || tag.is("endfor") || tag.is("endmacro")) && aside.size() > 1)
      aside.pop_back();
    if (continues || tag.is("if") || tag.is("for") || tag.is("macro")) {
      aside.push_back(aside.back() || tag.is("macro") || tag.has("tool") || tag.has("false==true"));
    } else if (!aside.back() && !tag.has("raise_exception")) {
      std::ranges::copy_if(tag.strings, std::back_inserter(prose_), is_prose);
    }
  }
}

}  // namespace wootz::generation
