#include "language/grammar/grammar.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/grammar/steps.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

std::string spell_special(Token token) { return special_begin + std::to_string(token) + special_end; }

Token take_special(std::string_view& text) {
  const size_t end = text.find(special_end);
  const Token token = std::stoi(std::string(text.substr(1, end - 1)));
  text.remove_prefix(end + 1);
  return token;
}

Grammar::Grammar() : nodes_{{Kind::choice}, {Kind::sequence}} {}

Node Grammar::add(Definition definition) {
  require(nodes_.size() < limits::grammar_nodes, "the grammar would have more than {} parts; make it smaller",
          limits::grammar_nodes);
  take_step(std::ssize(definition.parts));
  nodes_.push_back(std::move(definition));
  return static_cast<Node>(nodes_.size() - 1);
}

Node Grammar::literal(std::string_view text) {
  if (text.empty()) return empty;
  take_step(std::ssize(text));
  if (const auto known = literals_.find(text); known != literals_.end()) return known->second;
  return literals_[std::string(text)] = add({.kind = Kind::literal, .texts = {std::string(text)}});
}

Node Grammar::one_of(const CharacterSet& characters) {
  CharacterSet valid = characters & ~CharacterSet::between(0xd800, 0xdfff);
  if (valid.ranges().empty()) return never;
  if (const char32_t first = valid.ranges()[0].first; first == valid.ranges().back().second) {
    std::string text;
    append_utf8(text, first);
    return literal(text);
  }
  return add({.kind = Kind::characters, .characters = std::move(valid)});
}

Node Grammar::text_without(const std::string& excluded) {
  const std::string text = excluded.find(special_begin) == std::string::npos ? excluded : "";
  if (!texts_.contains(text)) texts_[text] = rule(add({.kind = Kind::text, .texts = {text}}));
  return texts_[text];
}

Node Grammar::sequence(std::vector<Node> parts) {
  if (std::ranges::count(parts, never) > 0) return never;
  std::erase(parts, empty);
  if (parts.size() <= 1) return parts.empty() ? empty : parts[0];
  return add({Kind::sequence, std::move(parts)});
}

Node Grammar::choice(std::vector<Node> parts) {
  std::erase(parts, never);
  std::ranges::sort(parts);
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  if (parts.size() <= 1) return parts.empty() ? never : parts[0];
  return add({Kind::choice, std::move(parts)});
}

Node Grammar::repeat(Node part, Count count) {
  if (count.least > count.most) return never;
  require(count.least <= limits::grammar_repeats,
          "the grammar asks for {} repeats, and at most {} are supported", count.least,
          limits::grammar_repeats);
  if (part == empty || count.most == 0) return empty;
  if (part == never) return count.least == 0 ? empty : never;
  if (count.most == 1) return count.least == 0 ? optional(part) : part;
  if (count.most != unbounded) count.most = std::min(count.most, limits::grammar_repeats);
  if (nodes_[part].kind != Kind::characters) part = rule(part);
  if (count.most == unbounded && hides_class(part)) {
    const Node any_number = declare();
    define(any_number, optional(followed_by(part, any_number)));
    return sequence({repeat(part, {count.least, count.least}), any_number});
  }
  return add({.kind = Kind::repeat, .parts = {part}, .count = count});
}

// XGrammar keeps the verdict on a token only if the token stays within one rule, and tries all others again
// at each step. So a class must not be in a rule of its own, which would end after each character.
Node Grammar::followed_by(Node part, Node next) {
  if (!hides_class(part)) return sequence({part, next});
  std::vector<Node> ways = nodes_[nodes_[part].parts[0]].parts;
  for (Node& way : ways) way = sequence({nodes_[way].kind == Kind::characters ? way : rule(way), next});
  return choice(ways);
}

bool Grammar::hides_class(Node part) const {
  if (nodes_[part].kind != Kind::rule || nodes_[part].parts.empty()) return false;
  const Definition& body = nodes_[nodes_[part].parts[0]];
  const auto is_class = [&](Node way) { return nodes_[way].kind == Kind::characters; };
  return body.kind == Kind::choice && std::ranges::any_of(body.parts, is_class) &&
         std::ranges::count(body.parts, empty) == 0;
}

Node Grammar::declare() { return add({Kind::rule}); }

Node Grammar::rule(Node body) {
  return body == never || body == empty || nodes_[body].kind == Kind::rule ? body : add({Kind::rule, {body}});
}

void Grammar::expect_satisfiable(Node node, bool expected, std::string otherwise) {
  take_step(std::ssize(otherwise));
  expectations_.push_back({node, expected, std::move(otherwise)});
}

std::vector<bool> Grammar::find_satisfiable() const {
  std::vector<size_t> missing(nodes_.size());  // How many more of its parts a node needs.
  std::vector<std::vector<size_t>> users(nodes_.size());
  std::vector<size_t> found;
  for (size_t i = 0; i < nodes_.size(); ++i) {
    const Definition& node = nodes_[i];
    const bool needs_one = node.kind == Kind::choice || node.kind == Kind::rule ||
                           (node.kind == Kind::repeat && node.count.least > 0);
    missing[i] = node.kind == Kind::sequence ? node.parts.size() : needs_one ? 1 : 0;
    for (const Node part : node.parts) users[part].push_back(i);
    if (missing[i] == 0) found.push_back(i);
  }
  std::vector<bool> satisfiable(nodes_.size());
  while (!found.empty()) {
    const size_t node = found.back();
    found.pop_back();
    satisfiable[node] = true;
    for (const size_t user : users[node]) {
      if (missing[user] == 1) found.push_back(user);
      if (missing[user] > 0) --missing[user];
    }
  }
  for (const auto& [node, expected, otherwise] : expectations_)
    require(satisfiable[node] == expected, "{}", otherwise);
  return satisfiable;
}

}  // namespace wootz::language
