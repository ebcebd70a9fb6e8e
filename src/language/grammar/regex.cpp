#include "language/grammar/regex.hpp"

#include <algorithm>

#include "language/grammar/source_reader.hpp"

namespace wootz::language {
namespace {

int64_t saturated(double length) { return length > 1e15 ? unbounded : static_cast<int64_t>(length); }
int64_t saturated_sum(int64_t a, int64_t b) {
  return saturated(static_cast<double>(a) + static_cast<double>(b));
}
int64_t saturated_product(int64_t a, int64_t b) {
  return saturated(static_cast<double>(a) * static_cast<double>(b));
}

class RegexReader {
 public:
  RegexReader(Grammar& grammar, std::string_view source, const RegexOptions& options)
      : grammar_(grammar), in_(source, options.what), options_(options) {}

  Node read_all() {
    std::vector<Node> branches;
    do {
      std::vector<Piece> pieces;
      if (!in_.take("^") && options_.searches) pieces.push_back(anything());
      read_sequence(pieces);
      if (!in_.take("$") && options_.searches) pieces.push_back(anything());
      branches.push_back(fitted_to_length(std::move(pieces)));
    } while (in_.take("|"));
    if (!in_.done()) in_.refuse(in_.rest().starts_with(')') ? "a ( is missing" : misplaced_anchor);
    return grammar_.choice(branches);
  }

 private:
  static constexpr std::string_view misplaced_anchor =
      "^ and $ are supported only at the ends, outside groups";

  struct Piece {
    Node node;
    Count length;
    Node repeated = Grammar::never;  // If the piece is a repeat of one character.
  };

  Piece one_of(const CharacterSet& set) {
    return {options_.spell ? options_.spell(set) : grammar_.one_of(set), {1, 1}};
  }
  Piece anything() { return repeated(one_of(CharacterSet::all()), {}); }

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

  Node fitted_to_length(std::vector<Piece> pieces) {
    const Piece whole = joined(pieces);
    const Count wanted = options_.length;
    if (wanted.admits(whole.length.least) && wanted.admits(whole.length.most)) return whole.node;
    if (whole.length.most < wanted.least || whole.length.least > wanted.most) return Grammar::never;
    const auto varies = [](const Piece& piece) { return piece.length.least != piece.length.most; };
    const auto piece = std::ranges::find_if(pieces, varies);
    if (std::ranges::count_if(pieces, varies) != 1 || piece->repeated == Grammar::never)
      in_.refuse(
          "a length can be enforced only where one repeated character decides it; bound the repeats instead");
    const int64_t fixed = whole.length.least - piece->length.least;
    piece->node = grammar_.repeat(
        piece->repeated,
        {std::max(piece->length.least, wanted.least - fixed),
         std::min(piece->length.most, wanted.most == unbounded ? unbounded : wanted.most - fixed)});
    return joined(pieces).node;
  }

  void read_sequence(std::vector<Piece>& pieces) {
    while (!in_.done() && std::string_view("|)$").find(in_.rest()[0]) == std::string_view::npos) {
      Piece piece = read_atom();
      if (const std::optional<Count> count = in_.repeats()) {
        piece = repeated(piece, *count);
        in_.take("?");  // A lazy repeat matches the same texts.
      }
      pieces.push_back(piece);
    }
  }

  Piece read_atom() {
    if (in_.repeats()) in_.refuse("a repeat has nothing to repeat");
    if (in_.take("^")) in_.refuse(misplaced_anchor);
    if (in_.take("(")) return read_group();
    if (in_.take("[")) return one_of(in_.character_class());
    if (in_.take(".")) return one_of(~CharacterSet({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    if (const std::optional<CharacterSet> set = in_.shorthand()) return one_of(*set);
    return one_of(CharacterSet::only(in_.character()));
  }

  Piece read_group() {
    const bool looks_behind = in_.rest().starts_with("?<=") || in_.rest().starts_with("?<!");
    if (!looks_behind && (in_.take("?<") || in_.take("?P<"))) {
      while (!in_.take(">")) in_.character();
    } else if (!in_.take("?:") && in_.rest().starts_with('?')) {
      in_.refuse("lookahead, lookbehind and flags are not supported");
    }
    in_.enter();
    std::vector<Node> nodes;
    Piece group{Grammar::never, {unbounded, 0}};
    do {
      std::vector<Piece> pieces;
      read_sequence(pieces);
      const Piece branch = joined(pieces);
      group.length = {std::min(group.length.least, branch.length.least),
                      std::max(group.length.most, branch.length.most)};
      group.repeated = nodes.empty() ? branch.repeated : Grammar::never;
      nodes.push_back(branch.node);
    } while (in_.take("|"));
    if (in_.take("$")) in_.refuse(misplaced_anchor);
    in_.leave();
    group.node = grammar_.choice(nodes);
    return group;
  }

  Grammar& grammar_;
  SourceReader in_;
  const RegexOptions& options_;
};

}  // namespace

Node add_regex(Grammar& grammar, std::string_view source, const RegexOptions& options) {
  return RegexReader(grammar, source, options).read_all();
}

}  // namespace wootz::language
