#include "language/grammar/regex_parser.hpp"

#include "language/grammar/limits.hpp"
#include "language/grammar/source_reader.hpp"

#include "base/format.hpp"

namespace wootz::language {
namespace {

class RegexParser {
 public:
  RegexParser(std::string_view source, std::string_view what) : in_(source, what) {}

  Regex read_all() {
    Regex whole = read_choice();
    if (!in_.done()) in_.refuse("a ( is missing");
    return whole;
  }

 private:
  using Kind = Regex::Kind;

  static Regex one_of(CharacterSet set) { return {.kind = Kind::characters, .characters = std::move(set)}; }

  static Regex around(Kind kind, Regex part, Count count = {}) {
    Regex outer{.kind = kind, .count = count};
    outer.parts.push_back(std::move(part));
    return outer;
  }

  Regex read_choice() {
    Regex choice{Kind::choice};
    do {
      count_part();
      choice.parts.push_back(read_sequence());
    } while (in_.take("|"));
    return choice;
  }

  Regex read_sequence() {
    Regex sequence{Kind::sequence};
    while (!in_.done() && in_.rest()[0] != '|' && in_.rest()[0] != ')') {
      count_part();
      Regex part = read_atom();
      if (const std::optional<Count> count = in_.repeats()) {
        part = around(Kind::repeat, std::move(part), *count);
        in_.take("?");  // A lazy repeat matches the same texts.
      }
      sequence.parts.push_back(std::move(part));
    }
    return sequence;
  }

  Regex read_atom() {
    if (in_.repeats()) in_.refuse("a repeat has nothing to repeat");
    if (in_.take("^") || in_.take("\\A")) return {Kind::start};
    if (in_.take("$") || in_.take("\\Z") || in_.take("\\z")) return {Kind::end};
    if (in_.take("(?=")) return around(Kind::lookahead, read_group());
    if (in_.take("(?!")) return around(Kind::negative_lookahead, read_group());
    if (in_.take("(")) {
      skip_group_name();
      return read_group();
    }
    if (in_.take("[")) return one_of(in_.character_class());
    if (in_.take(".")) return one_of(~CharacterSet({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    if (const std::optional<CharacterSet> set = in_.shorthand()) return one_of(*set);
    return one_of(CharacterSet::only(in_.character()));
  }

  void skip_group_name() {
    const bool looks_behind = in_.rest().starts_with("?<=") || in_.rest().starts_with("?<!");
    if (!looks_behind && (in_.take("?<") || in_.take("?P<"))) {
      while (!in_.take(">")) in_.character();
    } else if (!in_.take("?:") && in_.rest().starts_with('?')) {
      in_.refuse("lookbehind and flags are not supported");
    }
  }

  Regex read_group() {
    in_.enter();
    Regex group = read_choice();
    in_.leave();
    return group;
  }

  void count_part() {
    if (++parts_ > limits::grammar_nodes)
      in_.refuse(fmt::format("it has more than {} parts; make it smaller", limits::grammar_nodes));
  }

  SourceReader in_;
  size_t parts_ = 0;
};

}  // namespace

Regex parse_regex(std::string_view source, std::string_view what) {
  return RegexParser(source, what).read_all();
}

}  // namespace wootz::language
