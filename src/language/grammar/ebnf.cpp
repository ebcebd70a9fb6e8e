#include "language/grammar/ebnf.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/grammar/limits.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

// XGrammar follows a repeat with a higher count through a hundred parser states at once, which takes longer
// than a step of a model. So such a repeat is written in blocks.
constexpr int64_t longest_repeat = 128, repeat_block = 64;

std::string counted(const std::string& atom, Count count) {
  if (count.most == 0) return "";
  return count == Count()          ? atom + "*"
         : count.most == unbounded ? fmt::format("{}{{{},}}", atom, count.least)
                                   : fmt::format("{}{{{},{}}}", atom, count.least, count.most);
}

bool is_long(Count count) { return (count.most == unbounded ? count.least : count.most) > longest_repeat; }

std::string in_blocks(const std::string& atom, Count count) {
  if (!is_long(count)) return counted(atom, count);
  const auto [least, most] = count;
  if (least > 0 && least != most)
    return in_blocks(atom, {least, least}) + " " +
           in_blocks(atom, {0, most == unbounded ? most : most - least});
  const std::string block = "(" + counted(atom, {repeat_block, repeat_block}) + ")";
  const int64_t blocks = most / repeat_block, rest = most % repeat_block;
  const std::string all_blocks = in_blocks(block, {blocks, blocks});
  if (least == most) return all_blocks + " " + counted(atom, {rest, rest});
  return fmt::format("({} {} | {} {})", in_blocks(block, {0, blocks - 1}),
                     counted(atom, {0, repeat_block - 1}), all_blocks, counted(atom, {0, rest}));
}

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

  // `next` follows the node in its sequence.
  void write(Node node, Place place, Node next = Grammar::empty) {
    const Grammar::Definition& definition = grammar_[node];
    const bool is_grouped = place == Place::repeated
                                ? definition.kind != Kind::characters && definition.kind != Kind::rule
                                : place == Place::in_sequence && definition.kind == Kind::choice;
    if (is_grouped) text_ += '(';
    switch (definition.kind) {
      case Kind::literal: write_literal(definition.texts[0]); break;
      case Kind::characters: write_class(definition.characters); break;
      case Kind::text: write_text(definition.texts[0]); break;
      case Kind::sequence: write_sequence(definition.parts, next); break;
      case Kind::choice: write_choice(definition.parts); break;
      case Kind::repeat: write_repeat(definition.parts[0], definition.count, next); break;
      case Kind::rule: write_reference(node); break;
    }
    if (is_grouped) text_ += ')';
    require(text_.size() <= limits::grammar_ebnf_bytes,
            "the grammar would take more than {} bytes once written out; make it smaller",
            limits::grammar_ebnf_bytes);
  }

  void write_sequence(const std::vector<Node>& parts, Node next) {
    if (parts.empty()) text_ += "\"\"";
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i > 0) text_ += ' ';
      write(parts[i], Place::in_sequence, i + 1 < parts.size() ? parts[i + 1] : next);
    }
  }

  void write_choice(const std::vector<Node>& parts) {
    std::string_view before;
    for (const Node part : parts) {
      if (!satisfiable_[part]) continue;
      text_ += std::exchange(before, " | ");
      write(part, Place::body);
    }
  }

  // XGrammar has a quick way for any count of a class, if the byte after it is none of its own.
  bool has_quick_count(Node part, Node next) const {
    if (grammar_[part].kind != Kind::characters || grammar_[next].kind != Kind::literal) return false;
    const auto byte = static_cast<uint8_t>(grammar_[next].texts[0][0]);
    return byte < 0x80 && !grammar_[part].characters.contains(byte);
  }

  void write_repeat(Node part, Count count, Node next) {
    if (!satisfiable_[part]) return write(Grammar::empty, Place::body);
    const size_t start = text_.size();
    write(part, Place::repeated);
    const std::string atom = text_.substr(start);
    text_.resize(start);
    text_ += has_quick_count(part, next) ? counted(atom, count) : in_blocks(atom, count);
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
  // What the dot of a regular expression and the strings of every syntax take.
  static const CharacterSet plain = ~CharacterSet({{0, 0x1f},
                                                   {'"', '"'},
                                                   {'<', '<'},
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
