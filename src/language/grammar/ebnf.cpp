#include "language/grammar/ebnf.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/grammar/limits.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

class EbnfWriter {
 public:
  EbnfWriter(const Grammar& grammar, std::span<const Token> specials)
      : grammar_(grammar), specials_(specials), satisfiable_(grammar.find_satisfiable()) {}

  std::string write_all(Node root) {
    invariant(satisfiable_[root], "a grammar that nothing matches was not refused");
    text_ = "root ::= ";
    write(root, Place::body);
    for (size_t i = 0; i < rules_.size(); ++i) {
      text_ += fmt::format("\nr{} ::= ", i);
      write(grammar_[rules_[i]].parts[0], Place::body);
    }
    return std::move(text_);
  }

 private:
  using Kind = Grammar::Kind;
  enum class Place : uint8_t { body, in_sequence, repeated };

  void write(Node node, Place place) {
    const Grammar::Definition& definition = grammar_[node];
    const bool is_grouped = place == Place::repeated
                                ? definition.kind != Kind::characters && definition.kind != Kind::rule
                                : place == Place::in_sequence && definition.kind == Kind::choice;
    if (is_grouped) text_ += '(';
    switch (definition.kind) {
      case Kind::literal: write_literal(definition.texts[0]); break;
      case Kind::characters: write_class(definition.characters); break;
      case Kind::text: write_text(definition.texts[0]); break;
      case Kind::sequence: write_parts(definition.parts, " ", Place::in_sequence); break;
      case Kind::choice: write_parts(definition.parts, " | ", Place::body); break;
      case Kind::repeat: write_repeat(definition.parts[0], definition.count); break;
      case Kind::rule: write_reference(node); break;
    }
    if (is_grouped) text_ += ')';
    require(text_.size() <= limits::grammar_ebnf_bytes,
            "the grammar would take more than {} bytes once written out; make it smaller",
            limits::grammar_ebnf_bytes);
  }

  void write_parts(const std::vector<Node>& parts, std::string_view separator, Place place) {
    if (parts.empty()) text_ += "\"\"";
    std::string_view before;
    for (const Node part : parts) {
      if (!satisfiable_[part]) continue;
      text_ += std::exchange(before, separator);
      write(part, place);
    }
  }

  void write_repeat(Node part, Count count) {
    if (!satisfiable_[part]) return write(Grammar::empty, Place::body);
    write(part, Place::repeated);
    text_ += count == Count()          ? "*"
             : count.most == unbounded ? fmt::format("{{{},}}", count.least)
                                       : fmt::format("{{{},{}}}", count.least, count.most);
  }

  void write_reference(Node rule) {
    const auto [number, is_new] = numbers_.emplace(rule, rules_.size());
    if (is_new) rules_.push_back(rule);
    text_ += fmt::format("r{}", number->second);
  }

  void write_character(char32_t code, std::string_view reserved) {
    const bool is_safe =
        code >= ' ' && code < 0x7f && reserved.find(static_cast<char>(code)) == std::string_view::npos;
    const auto number = static_cast<uint32_t>(code);
    text_ += is_safe         ? std::string(1, static_cast<char>(code))
             : code > 0xffff ? fmt::format("\\U{:08x}", number)
                             : fmt::format("\\u{:04x}", number);
  }

  void write_string(std::string_view text) {
    text_ += '"';
    for (; !text.empty(); text.remove_prefix(first_character(text).size)) {
      const char32_t code = first_character(text).code;
      require(code != probe_character, "a grammar cannot ask for U+10FFFF, which is not a character");
      write_character(code, "\"\\");
    }
    text_ += '"';
  }

  void write_literal(std::string_view text) {
    while (!text.empty()) {
      if (text[0] == special_begin) {
        text_ += fmt::format(" Token({}) ",
                             std::ranges::lower_bound(specials_, take_special(text)) - specials_.begin());
      } else {
        const std::string_view plain = text.substr(0, text.find(special_begin));
        write_string(plain);
        text.remove_prefix(plain.size());
      }
    }
  }

  // Always as a negation, since XGrammar counts the repeats of such a class, and unrolls those of another.
  void write_class(const CharacterSet& characters) {
    const CharacterSet probe = CharacterSet::only(probe_character);
    const bool is_wide = (characters & plain_characters()) == plain_characters();
    const CharacterSet others = is_wide ? ~(characters | probe) : ~characters | probe;
    text_ += "[^";
    for (const auto& [first, last] : others.ranges()) {
      write_character(first, "\\]^-");
      if (first == last) continue;
      text_ += '-';
      write_character(last, "\\]^-");
    }
    text_ += ']';
  }

  void write_text(std::string_view excluded) {
    text_ += R"(TagDispatch(loop_after_dispatch=false, excludes=("\U0010ffff", )";
    write_string(special_mark);
    if (!excluded.empty()) {
      text_ += ", ";
      write_string(excluded);
    }
    text_ += "))";
  }

  const Grammar& grammar_;
  std::span<const Token> specials_;
  std::vector<bool> satisfiable_;
  std::vector<Node> rules_;  // In the order of their first use.
  std::map<Node, size_t> numbers_;
  std::string text_;
};

}  // namespace

const CharacterSet& plain_characters() {
  // What both a JSON string and the dot of a regular expression take.
  static const CharacterSet plain = ~CharacterSet({{0, 0x1f},
                                                   {'"', '"'},
                                                   {'\\', '\\'},
                                                   {0x2028, 0x2029},
                                                   {0xd800, 0xdfff},
                                                   {probe_character, probe_character}});
  return plain;
}

std::string to_ebnf(const Grammar& grammar, Node root, std::span<const Token> specials) {
  return EbnfWriter(grammar, specials).write_all(root);
}

}  // namespace wootz::language
