#include "language/grammar/regex.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "language/grammar/automaton.hpp"
#include "language/grammar/steps.hpp"

namespace wootz::language {
namespace {

int64_t saturated(double length) { return length > 1e15 ? unbounded : static_cast<int64_t>(length); }
int64_t saturated_sum(int64_t a, int64_t b) {
  return saturated(static_cast<double>(a) + static_cast<double>(b));
}
int64_t saturated_product(int64_t a, int64_t b) {
  return saturated(static_cast<double>(a) * static_cast<double>(b));
}

// Gives the branch the text around a match that a search allows, in place of the anchors at its ends.
void match_whole_text(Regex& branch, bool searches) {
  using Kind = Regex::Kind;
  const Regex anything{Kind::repeat, {{.kind = Kind::characters, .characters = CharacterSet::all()}}};
  std::vector<Regex>& parts = branch.parts;
  if (!parts.empty() && parts.front().kind == Kind::start) {
    parts.erase(parts.begin());
  } else if (searches) {
    parts.insert(parts.begin(), anything);
  }
  if (!parts.empty() && parts.back().kind == Kind::end) {
    parts.pop_back();
  } else if (searches) {
    parts.push_back(anything);
  }
}

bool has_assertion(const Regex& regex) {
  return regex.kind >= Regex::Kind::start || std::ranges::any_of(regex.parts, has_assertion);
}

int64_t count_loops(const Regex& regex) {
  int64_t loops = regex.kind == Regex::Kind::repeat && regex.count.most == unbounded ? 1 : 0;
  for (const Regex& part : regex.parts) loops += count_loops(part);
  return loops;
}

// Two loops may share a text in many ways, as in .*\S.*, and XGrammar would follow each, with more work for
// each token. An automaton has one way.
std::optional<Node> small_automaton(Grammar& grammar, const Regex& regex, const RegexOptions& options) {
  if (count_loops(regex) < 2 || options.length.most != unbounded) return std::nullopt;
  try {
    const StepBudget budget(grammar.spare_steps());
    return add_automaton(grammar, {&regex, 1}, options, limits::small_automaton_states);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Writes an expression without assertions part by part, so that a repeat stays one node however long it is.
class RegexWriter {
 public:
  RegexWriter(Grammar& grammar, const RegexOptions& options) : grammar_(grammar), options_(options) {}

  // Nothing if the length cannot be enforced this way.
  std::optional<Node> write_all(const Regex& regex) {
    std::vector<Node> branches;
    for (const Regex& branch : regex.parts)
      if (const std::optional<Node> node = fitted_to_length(write_parts(branch))) branches.push_back(*node);
    return branches.size() == regex.parts.size() ? std::optional(grammar_.choice(branches)) : std::nullopt;
  }

  // Of the texts that the expression matches.
  int64_t greatest_length() const { return greatest_length_; }

 private:
  struct Piece {
    Node node;
    Count length;
    Node repeated = Grammar::never;  // If the piece is a repeat of one character.
  };

  Piece write(const Regex& regex) {
    using Kind = Regex::Kind;
    switch (regex.kind) {
      case Kind::characters: return {options_.spell(regex.characters), {1, 1}};
      case Kind::sequence: return joined(write_parts(regex));
      case Kind::choice: return either(write_parts(regex));
      case Kind::repeat: return repeated(write(regex.parts[0]), regex.count);
      case Kind::start:
      case Kind::end:
      case Kind::lookahead:
      case Kind::negative_lookahead: break;
    }
    unreachable();
  }

  std::vector<Piece> write_parts(const Regex& regex) {
    std::vector<Piece> pieces;
    pieces.reserve(regex.parts.size());
    for (const Regex& part : regex.parts) pieces.push_back(write(part));
    return pieces;
  }

  Piece repeated(const Piece& piece, Count count) {
    return {grammar_.repeat(piece.node, count),
            {saturated_product(piece.length.least, count.least),
             saturated_product(piece.length.most, count.most)},
            piece.length == Count{1, 1} ? piece.node : Grammar::never};
  }

  Piece joined(const std::vector<Piece>& pieces) {
    if (pieces.size() == 1) return pieces[0];
    std::vector<Node> nodes;
    Count length{0, 0};
    for (const Piece& piece : pieces) {
      nodes.push_back(piece.node);
      length = {saturated_sum(length.least, piece.length.least),
                saturated_sum(length.most, piece.length.most)};
    }
    return {grammar_.sequence(nodes), length};
  }

  Piece either(const std::vector<Piece>& pieces) {
    if (pieces.size() == 1) return pieces[0];
    std::vector<Node> nodes;
    Count length{unbounded, 0};
    for (const Piece& piece : pieces) {
      nodes.push_back(piece.node);
      length = {std::min(length.least, piece.length.least), std::max(length.most, piece.length.most)};
    }
    return {grammar_.choice(nodes), length};
  }

  // Works where one repeated character decides the length.
  std::optional<Node> fitted_to_length(std::vector<Piece> pieces) {
    const Piece whole = joined(pieces);
    greatest_length_ = std::max(greatest_length_, whole.length.most);
    const Count wanted = options_.length;
    if (wanted.admits(whole.length.least) && wanted.admits(whole.length.most)) return whole.node;
    if (whole.length.most < wanted.least || whole.length.least > wanted.most) return Grammar::never;
    const auto varies = [](const Piece& piece) { return piece.length.least != piece.length.most; };
    const auto piece = std::ranges::find_if(pieces, varies);
    if (std::ranges::count_if(pieces, varies) != 1 || piece->repeated == Grammar::never) return std::nullopt;
    const int64_t fixed = whole.length.least - piece->length.least;
    piece->node = grammar_.repeat(
        piece->repeated,
        {std::max(piece->length.least, wanted.least - fixed),
         std::min(piece->length.most, wanted.most == unbounded ? unbounded : wanted.most - fixed)});
    return joined(pieces).node;
  }

  Grammar& grammar_;
  const RegexOptions& options_;
  int64_t greatest_length_ = 0;
};

}  // namespace

Node add_regex(Grammar& grammar, std::span<const std::string_view> sources, RegexOptions options) {
  if (!options.spell) options.spell = [&](const CharacterSet& set) { return grammar.one_of(set); };
  std::vector<Regex> regexes;
  for (const std::string_view source : sources) {
    regexes.push_back(parse_regex(source, options.what));
    for (Regex& branch : regexes.back().parts) match_whole_text(branch, options.searches);
  }
  if (regexes.size() == 1 && !has_assertion(regexes[0])) {
    if (const std::optional<Node> node = small_automaton(grammar, regexes[0], options)) return *node;
    RegexWriter writer(grammar, options);
    if (const std::optional<Node> node = writer.write_all(regexes[0])) return *node;
    // Counting up to a length that cannot be passed would only multiply the automaton's states.
    if (writer.greatest_length() <= options.length.most) options.length.most = unbounded;
  }
  return add_automaton(grammar, regexes, options);
}

}  // namespace wootz::language
