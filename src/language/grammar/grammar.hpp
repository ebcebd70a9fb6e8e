#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "language/grammar/character_set.hpp"
#include "language/grammar/limits.hpp"
#include "language/tokenizer/token.hpp"

namespace wootz::language {

// Within text, a special token stands as its id between these two bytes, which UTF-8 never has.
inline constexpr char special_begin = '\xff';
inline constexpr char special_end = '\xfe';
std::string spell_special(Token token);
// Removes the special token that `text` starts with.
Token take_special(std::string_view& text);

inline constexpr int64_t unbounded = INT64_MAX;

// How many times, items or characters.
struct Count {
  int64_t least = 0;
  int64_t most = unbounded;

  bool admits(int64_t count) const { return least <= count && count <= most; }
  bool operator==(const Count&) const = default;
};

// A context-free grammar as it is built. Schemas, regular expressions, GBNF and tool calls all become one.
class Grammar {
 public:
  enum Node : int32_t { never, empty };
  enum class Kind : uint8_t { literal, characters, text, sequence, choice, repeat, rule };
  struct Definition {
    Kind kind;
    std::vector<Node> parts = {};
    std::vector<std::string> texts = {};
    CharacterSet characters = {};
    Count count = {};
  };

  Grammar();

  // UTF-8, perhaps with special tokens.
  Node literal(std::string_view text);
  Node one_of(const CharacterSet& characters);
  // Any bytes that hold neither `excluded` nor a special token.
  Node text_without(const std::string& excluded = {});
  Node sequence(std::vector<Node> parts);
  // A sequence of the two that is quicker to follow, for a part that is one character of a long text.
  Node followed_by(Node part, Node next);
  Node choice(std::vector<Node> parts);
  Node repeat(Node part, Count count = {});
  Node optional(Node part) { return choice({part, empty}); }

  // A rule is written once however often it is used, and may be used before it is defined.
  Node declare();
  void define(Node rule, Node body) { nodes_[rule].parts = {body}; }
  Node rule(Node body);

  // Once the grammar is complete, find_satisfiable throws this message unless the node is as expected.
  void expect_satisfiable(Node node, bool expected, std::string otherwise);
  // For each node, whether any text matches it.
  std::vector<bool> find_satisfiable() const;

  const Definition& operator[](Node node) const { return nodes_[node]; }

  // For work that the grammar can do without, so that it never takes the steps of the rest.
  int64_t& spare_steps() { return spare_steps_; }

 private:
  struct Expectation {
    Node node;
    bool expected;
    std::string otherwise;
  };

  Node add(Definition definition);
  // Whether it is a rule with a class among its ways, none of which is empty.
  bool hides_class(Node part) const;

  std::vector<Definition> nodes_;
  std::map<std::string, Node, std::less<>> literals_, texts_;
  std::vector<Expectation> expectations_;
  int64_t spare_steps_ = limits::small_automaton_steps;
};

using Node = Grammar::Node;

}  // namespace wootz::language
