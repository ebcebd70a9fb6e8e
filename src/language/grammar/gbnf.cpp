#include "language/grammar/gbnf.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/grammar/source_reader.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

class GbnfReader {
 public:
  GbnfReader(Grammar& grammar, std::string_view source) : grammar_(grammar), in_(source, "the grammar") {}

  Node read_all() {
    const Node root = rule_named("root");
    in_.take("\uFEFF");  // Python keeps a file's byte-order mark.
    for (skip_space(); !in_.done();) {
      if (!starts_rule())
        in_.refuse(in_.rest().starts_with(')') ? "a ( is missing"
                                               : "a rule must start with its name and ::=");
      const std::string_view name = read_name();
      const Node rule = rule_named(name);
      if (!grammar_[rule].parts.empty()) in_.refuse(fmt::format("the rule '{}' is defined twice", name));
      skip_space();
      in_.take("::=");
      grammar_.define(rule, read_choice());
    }
    for (const auto& [name, rule] : rules_)
      require(!grammar_[rule].parts.empty(), "the grammar has no rule named '{}'", name);
    return root;
  }

 private:
  Node rule_named(std::string_view name) {
    if (!rules_.contains(name)) rules_[name] = grammar_.declare();
    return rules_[name];
  }

  void skip_space() {
    for (bool in_comment = false; !in_.done(); in_.skip(1)) {
      const char next = in_.rest()[0];
      in_comment = next == '#' || (in_comment && next != '\n');
      if (!in_comment && next != ' ' && next != '\t' && next != '\n' && next != '\r') break;
    }
  }

  std::string_view read_name() {
    const std::string_view rest = in_.rest();
    const auto is_letter = [](char c) { return (c > 0 && std::isalnum(c) != 0) || c == '-' || c == '_'; };
    const std::string_view name(rest.begin(), std::ranges::find_if_not(rest, is_letter));
    in_.skip(name.size());
    return name;
  }

  bool starts_rule() {
    const SourceReader start = in_;
    const bool has_name = !read_name().empty();
    skip_space();
    const bool starts = has_name && in_.take("::=");
    in_ = start;
    return starts;
  }

  Node read_choice() {
    std::vector<Node> branches;
    do {
      std::vector<Node> parts;
      for (skip_space(); !in_.done() && in_.rest()[0] != '|' && in_.rest()[0] != ')' && !starts_rule();) {
        Node part = read_atom();
        // Through a rule, so that repeats of repeats do not deepen the stack of whoever walks them.
        for (bool is_first = true; const std::optional<Count> count = (skip_space(), in_.repeats());
             is_first = false)
          part = grammar_.repeat(is_first ? part : grammar_.rule(part), *count);
        parts.push_back(part);
      }
      branches.push_back(grammar_.sequence(parts));
    } while (in_.take("|"));
    return grammar_.choice(branches);
  }

  Node read_atom() {
    if (in_.take("[")) return grammar_.one_of(in_.character_class());
    if (in_.take(".")) return grammar_.one_of(CharacterSet::all());
    if (in_.take("\"")) {
      std::string text;
      while (!in_.take("\"")) append_utf8(text, in_.character());
      if (valid_utf8(text) != text) in_.refuse("a string has half of a surrogate pair");
      return grammar_.literal(text);
    }
    if (in_.take("(")) {
      in_.enter();
      const Node group = read_choice();
      in_.leave();
      return group;
    }
    const std::string_view name = read_name();
    if (name.empty()) in_.refuse("expected a string, a class, a dot, a group or the name of a rule");
    return rule_named(name);
  }

  Grammar& grammar_;
  SourceReader in_;
  std::map<std::string_view, Node> rules_;
};

}  // namespace

Node add_gbnf(Grammar& grammar, std::string_view source) { return GbnfReader(grammar, source).read_all(); }

}  // namespace wootz::language
