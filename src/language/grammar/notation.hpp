#pragma once

#include "language/chat/jinja/value.hpp"
#include "language/grammar/regex.hpp"

namespace wootz::language {

// Of a tool, a key, a number or white space within a marker. It bounds what a parser holds back.
inline constexpr size_t longest_word = 128;

enum class Syntax : uint8_t {
  json,
  gemma,      // {key:<|"|>raw text<|"|>}
  xml,        // <parameter=key> and </parameter> around each value of one object.
  xml_value,  // JSON, but a string is raw text, and Python's True, False and None may stand too.
};

// The syntax of the items and members of a value.
constexpr Syntax inner(Syntax syntax) {
  return syntax == Syntax::xml ? Syntax::xml_value : syntax == Syntax::xml_value ? Syntax::json : syntax;
}

// How values are spelled in each syntax.
class Notation {
 public:
  // `gemma_quote` may be a special token.
  explicit Notation(Grammar& grammar, std::string gemma_quote = {});

  Grammar& grammar() const { return grammar_; }
  // A little white space, or none. It is bounded, so that a model cannot go on with it for ever.
  Node space() const { return space_; }

  Node constant(const jinja::Value& value, Syntax syntax);
  // A raw string with a length or a pattern could run on through the marker that ends it, and so hide wrong
  // arguments from the grammar. With `is_strict` it cannot, since its classes then lack the marker's <.
  Node any_string(Count length, Syntax syntax, bool is_strict = false);
  Node string_matching(std::span<const std::string_view> patterns, RegexOptions options, Syntax syntax,
                       bool is_strict);

  Node number(Node digits, Syntax syntax) { return with_line_break(digits, syntax); }

  Node key(std::string_view name, Syntax syntax);
  Node any_key(Syntax syntax);
  Node member(Node key, Node value, Syntax syntax);
  Node comma(Syntax syntax);
  // `contents` is one or more items or members, with their commas.
  Node array(Node contents, bool may_be_empty, Syntax syntax);
  Node object(Node contents, bool may_be_empty, Syntax syntax);

 private:
  Node quote(Syntax syntax);
  // In XML, a line break before the closing tag is no part of the value. So it must stand where the value may
  // end with one of its own.
  Node with_line_break(Node value, Syntax syntax, bool is_required = false);
  // The text that ends a raw string. Empty if that is a special token, which no text can hold.
  std::string raw_end(Syntax syntax) const;
  Node json_character(const CharacterSet& characters);
  Node enclosed(std::string_view brackets, Node contents, bool may_be_empty, Syntax syntax);

  Grammar& grammar_;
  std::string gemma_quote_;
  Node space_, string_rest_, any_json_character_ = Grammar::never;
};

// With its quotes.
std::string json_string(std::string_view text);

}  // namespace wootz::language
