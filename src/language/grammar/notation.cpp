#include "language/grammar/notation.hpp"

#include "base/error.hpp"
#include "language/chat/jinja/json.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

const CharacterSet& needs_escape() {
  static const CharacterSet set({{0, 0x1f}, {'"', '"'}, {'\\', '\\'}});
  return set;
}

// A surrogate comes only as half of a pair, so that each of these is one character.
constexpr std::string_view json_escape =
    R"(\\(["\\/bfnrt]|u([0-9a-cefA-CEF][0-9a-fA-F]|[dD][0-7]|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F])[0-9a-fA-F]{2}))";

}  // namespace

std::string json_string(std::string_view text) {
  return std::string(jinja::to_json(jinja::untrusted(text)).bytes());
}

Notation::Notation(Grammar& grammar, std::string gemma_quote)
    : grammar_(grammar),
      gemma_quote_(std::move(gemma_quote)),
      space_(grammar.rule(add_regex(grammar, R"(| |\n\n?[ \t]{0,24})"))) {
  const Node plain = grammar.one_of(~needs_escape());
  const Node escape = grammar.rule(add_regex(grammar, json_escape));
  any_json_character_ = grammar.rule(grammar.choice({plain, escape}));
  // With the closing quote in the same rule, few tokens depend on what follows it.
  string_rest_ = grammar.declare();
  grammar.define(string_rest_, grammar.choice({quote(Syntax::json), grammar.sequence({plain, string_rest_}),
                                               grammar.sequence({escape, string_rest_})}));
}

Node Notation::quote(Syntax syntax) {
  return grammar_.literal(syntax == Syntax::json ? "\"" : syntax == Syntax::gemma ? gemma_quote_ : "");
}

Node Notation::with_line_break(Node value, Syntax syntax, bool is_required) {
  if (syntax != Syntax::xml_value) return value;
  const Node line_break = grammar_.literal("\n");
  return grammar_.sequence({value, is_required ? line_break : grammar_.optional(line_break)});
}

std::string Notation::raw_end(Syntax syntax) const {
  return syntax != Syntax::gemma                   ? "</parameter>"
         : gemma_quote_.starts_with(special_begin) ? ""
                                                   : gemma_quote_;
}

Node Notation::json_character(const CharacterSet& characters) {
  if (characters == CharacterSet::all()) return any_json_character_;
  std::vector<Node> spellings{grammar_.one_of(characters & ~needs_escape())};
  const CharacterSet escaped = characters & needs_escape();
  for (const auto& [first, last] : escaped.ranges()) {
    for (char32_t code = first; code <= last; ++code) {
      const std::string quoted = json_string(std::string(1, static_cast<char>(code)));
      spellings.push_back(grammar_.literal(quoted.substr(1, quoted.size() - 2)));
    }
  }
  return spellings.size() > 2 ? grammar_.rule(grammar_.choice(spellings)) : grammar_.choice(spellings);
}

Node Notation::constant(const jinja::Value& value, Syntax syntax) {
  if (value.is_string() && syntax != Syntax::json) {
    const std::string_view text = value.text().bytes();
    return with_line_break(grammar_.sequence({quote(syntax), grammar_.literal(text), quote(syntax)}), syntax,
                           text.ends_with('\n'));
  }
  if (value.is_list() || value.is_dict()) {
    std::vector<Node> parts;
    const auto add = [&](Node part) {
      parts.insert(parts.end(), {parts.empty() ? Grammar::empty : comma(syntax), part});
    };
    if (value.is_list()) {
      for (const jinja::Value& item : value.items()) add(constant(item, inner(syntax)));
    } else {
      for (const auto& [name, item] : value.dict())
        add(member(key(name.text().bytes(), syntax), constant(item, inner(syntax)), syntax));
    }
    const Node contents = parts.empty() ? Grammar::never : grammar_.rule(grammar_.sequence(parts));
    return value.is_list() ? array(contents, parts.empty(), syntax) : object(contents, parts.empty(), syntax);
  }
  const jinja::Text json = jinja::to_json(value);
  const std::string_view text = json.bytes();
  // The templates print these as Python does.
  const std::string_view python = text == "null"    ? "None"
                                  : text == "true"  ? "True"
                                  : text == "false" ? "False"
                                                    : text;
  const bool takes_python = syntax == Syntax::xml_value || (syntax == Syntax::gemma && value.is_none());
  return with_line_break(
      grammar_.choice({grammar_.literal(text), grammar_.literal(takes_python ? python : text)}), syntax);
}

Node Notation::any_string(Count length, Syntax syntax, bool is_strict) {
  static constexpr std::string_view any_text[] = {R"([\s\S]*)"};
  if (syntax == Syntax::json && length.most == unbounded)
    return grammar_.sequence(
        {quote(syntax), grammar_.repeat(any_json_character_, {length.least, length.least}), string_rest_});
  if (syntax == Syntax::json || length.least > 1 || length.most != unbounded)
    return string_matching(any_text, {.length = length}, syntax, is_strict);
  const std::string end = raw_end(syntax);
  Node text = grammar_.text_without(end);
  if (length.least == 1) {
    // The character that counts must be neither the line break before the end nor the start of the end.
    const Node after_opener = grammar_.text_without(end.empty() ? end : end.substr(1));
    text = grammar_.sequence({add_regex(grammar_, "\n*"),
                              grammar_.choice({grammar_.sequence({add_regex(grammar_, "[^\n<]"), text}),
                                               grammar_.sequence({grammar_.literal("<"), after_opener})})});
  }
  return grammar_.sequence({quote(syntax), text, quote(syntax)});
}

Node Notation::string_matching(std::span<const std::string_view> patterns, RegexOptions options,
                               Syntax syntax, bool is_strict) {
  const CharacterSet opener = CharacterSet::only('<');
  const bool ends_with_text = !raw_end(syntax).empty();
  options.spell = [&](const CharacterSet& set) {
    if (syntax == Syntax::json) return json_character(set);
    return grammar_.one_of(is_strict && ends_with_text && set != opener ? set & ~opener : set);
  };
  const Node text = add_regex(grammar_, patterns, options);
  return with_line_break(grammar_.sequence({quote(syntax), text, quote(syntax)}), syntax, is_strict);
}

Node Notation::key(std::string_view name, Syntax syntax) {
  if (syntax == Syntax::xml) {
    require(name.size() <= longest_word && name.find_first_of(">\n") == std::string_view::npos,
            "this model writes calls in XML, where a property's name has at most {} bytes and no > or line "
            "break; "
            "rename '{}'",
            longest_word, escaped(name.substr(0, longest_word)));
    return grammar_.literal(name);
  }
  if (syntax != Syntax::gemma) return grammar_.literal(json_string(name));
  const bool is_bare = !name.empty() && name.size() <= longest_word && trimmed(name) == name &&
                       name.find_first_of(":{}<\n") == std::string_view::npos;
  return is_bare ? grammar_.literal(name) : constant(jinja::untrusted(name), syntax);
}

Node Notation::any_key(Syntax syntax) {
  if (syntax != Syntax::xml && syntax != Syntax::gemma) return any_string({}, Syntax::json);
  const Node bare = add_regex(grammar_, R"([\w.$@/-]{1,64})");
  return syntax == Syntax::xml ? bare : grammar_.choice({bare, any_string({}, syntax)});
}

Node Notation::member(Node key, Node value, Syntax syntax) {
  if (syntax == Syntax::xml)
    return grammar_.sequence({grammar_.literal("<parameter="), key, grammar_.literal(">\n"), value,
                              grammar_.literal("</parameter>\n")});
  const Node colon = grammar_.literal(":");
  return grammar_.sequence(
      {key, syntax == Syntax::gemma ? colon : grammar_.choice({colon, grammar_.literal(": ")}), value});
}

Node Notation::comma(Syntax syntax) {
  if (syntax == Syntax::xml) return Grammar::empty;
  return grammar_.sequence({grammar_.literal(","), syntax == Syntax::gemma ? Grammar::empty : space_});
}

Node Notation::enclosed(std::string_view brackets, Node contents, bool may_be_empty, Syntax syntax) {
  const Node padding = syntax == Syntax::gemma ? Grammar::empty : space_;
  const Node close = grammar_.literal(brackets.substr(1));
  const Node filled = grammar_.sequence({contents, padding, close});
  const Node rest = grammar_.choice({filled, may_be_empty ? close : Grammar::never});
  return with_line_break(grammar_.sequence({grammar_.literal(brackets.substr(0, 1)), padding, rest}), syntax);
}

Node Notation::array(Node contents, bool may_be_empty, Syntax syntax) {
  return enclosed("[]", contents, may_be_empty, syntax);
}

Node Notation::object(Node contents, bool may_be_empty, Syntax syntax) {
  if (syntax == Syntax::xml) return may_be_empty ? grammar_.optional(contents) : contents;
  return enclosed("{}", contents, may_be_empty, syntax);
}

}  // namespace wootz::language
