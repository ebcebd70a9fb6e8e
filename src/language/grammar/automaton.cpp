#include "language/grammar/automaton.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "language/grammar/steps.hpp"

// By Brzozowski's derivatives. The expressions become a graph of terms, each a condition on the rest of the
// text. A state is a Boolean formula over the terms that read a character.

namespace wootz::language {
namespace {

class AutomatonWriter {
 public:
  AutomatonWriter(Grammar& grammar, const RegexOptions& options, size_t most_states)
      : grammar_(grammar), options_(options), most_states_(most_states) {}

  Node write_all(std::span<const Regex> regexes) {
    std::vector<Formula> all;
    for (const Regex& regex : regexes) all.push_back(settle(build(regex, end_term_), true));
    const Node first = rule_of({combined(Op::all_of, all), 0});
    while (!unwritten_.empty()) {
      const State state = unwritten_.back();
      unwritten_.pop_back();
      write(state);
    }
    return first;
  }

 private:
  enum class Op : uint8_t { character, start, end, any_of, all_of, complement };
  enum Formula : uint32_t {};
  struct Term {
    Op op;
    std::vector<size_t> next = {};
    const CharacterSet* characters = nullptr;
    bool is_settling = false;
  };
  struct Definition {
    Op op;
    std::vector<Formula> parts = {};
    size_t term = 0;  // Of Op::character.

    auto operator<=>(const Definition&) const = default;
  };
  // With the characters so far, as long as their number matters.
  using State = std::pair<Formula, int64_t>;

  void require_room(size_t size) const {
    require(size < most_states_,
            "cannot use {}: lookahead, an inner anchor, a second pattern or a length needs an automaton, and "
            "this one would have more than {} states; make it simpler, or bound its repeats instead of the "
            "length",
            options_.what, most_states_);
  }

  size_t add(Term term) {
    require_room(terms_.size());
    terms_.push_back(std::move(term));
    return terms_.size() - 1;
  }

  size_t build(const Regex& regex, size_t next) {
    using Kind = Regex::Kind;
    take_step();
    switch (regex.kind) {
      case Kind::characters: return add({Op::character, {next}, &regex.characters});
      case Kind::sequence:
        for (size_t i = regex.parts.size(); i-- > 0;) next = build(regex.parts[i], next);
        return next;
      case Kind::choice: {
        std::vector<size_t> ways;
        for (const Regex& part : regex.parts) ways.push_back(build(part, next));
        return ways.size() == 1 ? ways[0] : add({Op::any_of, ways});
      }
      case Kind::repeat: return build_repeat(regex.parts[0], regex.count, next);
      case Kind::start: return add({Op::start, {next}});
      case Kind::end: return add({Op::all_of, {end_term_, next}});
      case Kind::lookahead: return add({Op::all_of, {build(regex.parts[0], always_term_), next}});
      case Kind::negative_lookahead:
        return add({Op::all_of, {add({Op::complement, {build(regex.parts[0], always_term_)}}), next}});
    }
    unreachable();
  }

  size_t build_repeat(const Regex& part, Count count, size_t next) {
    size_t rest = next;
    if (count.most == unbounded && next == end_term_ && part.characters == CharacterSet::all()) {
      rest = always_term_;  // So that all states after a search has found its match are one.
    } else if (count.most == unbounded) {
      rest = add({Op::any_of});
      const size_t again = build(part, rest);
      terms_[rest].next = {again, next};
    } else {
      for (int64_t i = count.least; i < count.most; ++i) rest = add({Op::any_of, {build(part, rest), next}});
    }
    for (int64_t i = 0; i < count.least; ++i) rest = build(part, rest);
    return rest;
  }

  Formula formula(const Definition& definition) {
    take_step(10 + std::ssize(definition.parts));
    const auto [known, is_new] = formulas_.emplace(definition, static_cast<Formula>(definitions_.size()));
    if (is_new) definitions_.push_back(&known->first);
    return known->second;
  }

  // In a normal form, so that equal states mostly get the same formula.
  Formula combined(Op op, const std::vector<Formula>& parts) {
    if (op == Op::complement)
      return parts[0] == never_ ? always_ : parts[0] == always_ ? never_ : formula({op, parts});
    const Formula decisive = op == Op::any_of ? always_ : never_;
    std::set<Formula> flat;
    for (const Formula part : parts) {
      if (part == decisive) return part;
      if (const Definition& inner = *definitions_[part]; inner.op == op) {
        take_step(std::ssize(inner.parts));
        flat.insert(inner.parts.begin(), inner.parts.end());
      } else {
        flat.insert(part);
      }
    }
    return flat.size() == 1 ? *flat.begin() : formula({op, {flat.begin(), flat.end()}});
  }

  // Follows the terms that read nothing.
  Formula settle(size_t index, bool at_start) {
    Term& term = terms_[index];
    take_step();
    if (term.op == Op::character) return formula({.op = term.op, .term = index});
    if (term.op == Op::end) return formula({term.op});
    if (term.op == Op::start) return at_start ? settle(term.next[0], true) : never_;
    if (const auto known = settled_.find({index, at_start}); known != settled_.end()) return known->second;
    if (term.is_settling) {  // A repeat that has read nothing gains nothing from another turn.
      ++cycles_;
      return never_;
    }
    const size_t cycles_before = cycles_;
    term.is_settling = true;
    std::vector<Formula> parts;
    for (const size_t next : term.next) parts.push_back(settle(next, at_start));
    term.is_settling = false;
    const Formula result = combined(term.op, parts);
    // Within a cycle, the result depends on where the cycle was entered.
    if (cycles_ == cycles_before) settled_[{index, at_start}] = result;
    return result;
  }

  Formula after(Formula before, char32_t code) {
    const Definition& definition = *definitions_[before];
    take_step();
    if (definition.op == Op::end) return never_;
    if (definition.op == Op::character) {
      const Term& term = terms_[definition.term];
      take_step(std::ssize(term.characters->ranges()) / 8);
      return term.characters->contains(code) ? settle(term.next[0], false) : never_;
    }
    std::vector<Formula> parts;
    for (const Formula part : definition.parts) parts.push_back(after(part, code));
    return combined(definition.op, parts);
  }

  bool may_end(Formula at) const {
    const auto& [op, parts, term] = *definitions_[at];
    const auto holds = [&](Formula part) { return may_end(part); };
    take_step();
    return op == Op::end || (op == Op::any_of && std::ranges::any_of(parts, holds)) ||
           (op == Op::all_of && std::ranges::all_of(parts, holds)) ||
           (op == Op::complement && !holds(parts[0]));
  }

  // Adds the characters at which the next state may change.
  void find_edges(Formula at, std::set<char32_t>& edges) const {
    const auto& [op, parts, term] = *definitions_[at];
    take_step();
    for (const Formula part : parts) find_edges(part, edges);
    if (op != Op::character) return;
    take_step(std::ssize(terms_[term].characters->ranges()));
    for (const auto& [first, last] : terms_[term].characters->ranges()) edges.insert({first, last + 1});
  }

  // Each formula that may come next, with the node of the characters that lead to it.
  const std::map<Formula, Node>& moves(Formula from) {
    const auto [known, is_new] = moves_.try_emplace(from);
    if (!is_new) return known->second;
    std::set<char32_t> edges{0, last_character + 1};
    find_edges(from, edges);
    std::map<Formula, std::vector<CharacterSet::Range>> ranges;
    for (auto edge = edges.begin(); *edge <= last_character; ++edge)
      ranges[after(from, *edge)].emplace_back(*edge, *std::next(edge) - 1);
    ranges.erase(never_);
    for (const auto& [to, own] : ranges) {
      const CharacterSet set(own);
      if (!spellings_.contains(set.ranges())) spellings_[set.ranges()] = options_.spell(set);
      known->second[to] = spellings_[set.ranges()];
    }
    return known->second;
  }

  Node rule_of(State state) {
    const auto [known, is_new] = rules_.try_emplace(state);
    if (is_new) {
      require_room(rules_.size());
      known->second = grammar_.declare();
      unwritten_.push_back(state);
    }
    return known->second;
  }

  void write(State state) {
    const auto [at, count] = state;
    const Count length = options_.length;
    const int64_t next_count = length.most == unbounded ? std::min(count + 1, length.least) : count + 1;
    std::vector<Node> ways{length.admits(count) && may_end(at) ? Grammar::empty : Grammar::never};
    if (count < length.most) {
      for (const auto& [to, characters] : moves(at)) {
        // The quicker form is also much longer, so it is only for a state that a text can stay in.
        const State next{to, next_count};
        ways.push_back(next == state ? grammar_.followed_by(characters, rule_of(next))
                                     : grammar_.sequence({characters, rule_of(next)}));
      }
    }
    grammar_.define(rules_[state], grammar_.choice(ways));
  }

  Grammar& grammar_;
  const RegexOptions& options_;
  size_t most_states_;

  std::vector<Term> terms_;
  size_t end_term_ = add({Op::end}), always_term_ = add({Op::all_of});
  std::map<Definition, Formula> formulas_;
  std::vector<const Definition*> definitions_;
  Formula never_ = formula({Op::any_of}), always_ = formula({Op::all_of});
  std::map<std::pair<size_t, bool>, Formula> settled_;
  size_t cycles_ = 0;

  std::map<Formula, std::map<Formula, Node>> moves_;
  std::map<std::vector<CharacterSet::Range>, Node> spellings_;
  std::map<State, Node> rules_;
  std::vector<State> unwritten_;
};

}  // namespace

Node add_automaton(Grammar& grammar, std::span<const Regex> regexes, const RegexOptions& options,
                   size_t most_states) {
  return AutomatonWriter(grammar, options, most_states).write_all(regexes);
}

}  // namespace wootz::language
