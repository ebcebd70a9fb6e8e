#include "compiler/toolchain/amalgamate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "compiler/toolchain/cpp_tokens.hpp"

namespace wootz::toolchain {
namespace {

using Tokens = std::span<const std::string_view>;

// A declaration, a directive, or either end of a namespace.
struct Piece {
  Tokens tokens;
  std::string_view name;  // Empty if it always stays.
  const Header* included = nullptr;
  bool is_needed = false;
};

bool is_any_of(std::string_view token, std::string_view symbols) {
  return token.size() == 1 && std::ranges::count(symbols, token[0]) > 0;
}

// Where the bracket that opens at `at` closes.
size_t closing_bracket(Tokens tokens, size_t at) {
  const bool is_angle = tokens[at] == "<";
  for (++at; at < tokens.size() && !(is_angle ? tokens[at] == ">" : is_any_of(tokens[at], ")]}")); ++at) {
    if (is_any_of(tokens[at], "([{") || (is_angle && tokens[at] == "<")) at = closing_bracket(tokens, at);
  }
  return std::min(at, tokens.size() - 1);
}

bool takes_parentheses(std::string_view keyword) {
  return keyword == "__attribute__" || keyword == "alignas" || keyword == "decltype" || keyword == "requires";
}

// The name is the last word before the parameters, the bases, the body or the initialiser.
Piece first_declaration(Tokens tokens) {
  const auto text = [&](size_t at) { return at < tokens.size() ? tokens[at] : ""; };
  std::string_view name;
  bool always_stays = false;
  size_t at = 0;
  for (; at < tokens.size() && text(at) != "operator"; ++at) {
    if (text(at) == "<" || (text(at) == "[" && text(at + 1) == "[") ||
        (text(at) == "(" && takes_parentheses(name))) {
      at = closing_bracket(tokens, at);
    } else if (is_any_of(tokens[at], "([{=:;")) {
      break;
    } else if (is_word(tokens[at]) && tokens[at] != "final") {
      name = text(at);
      always_stays |= name == "namespace" || name == "static_assert" ||
                      (name == "template" && at == 0 && text(1) != "<") ||
                      (name == "enum" && text(at + 1) != "class");
    } else {
      always_stays |= text(at) == "\"C\"";
    }
  }
  const bool is_member = at >= 2 && text(at - 2) == "::" && text(0) != "using";
  if (always_stays || is_member || text(at) == "operator") name = {};

  const bool is_function = text(at) == "(" || text(at) == "operator";
  for (; at < tokens.size() && text(at) != ";"; ++at) {
    if (!is_any_of(tokens[at], "([{")) continue;
    const bool is_body = is_function && text(at) == "{";
    at = closing_bracket(tokens, at);
    if (is_body) break;
  }
  return {tokens.first(std::min(at + 1, tokens.size())), name};
}

Piece first_piece(Tokens tokens) {
  if (tokens[0].starts_with('#') || tokens[0] == "}") return {tokens.first(1)};
  if (tokens[0] != "namespace") return first_declaration(tokens);
  const auto end =
      std::ranges::find_if(tokens, [](std::string_view token) { return is_any_of(token, "{;"); });
  return {tokens.first(std::min<size_t>(end - tokens.begin() + 1, tokens.size()))};
}

class Amalgam {
 public:
  Amalgam(const Header& unit, std::span<const Header> headers) : unit_(unit), headers_(headers) {
    read(unit);
    while (!unvisited_.empty()) {
      const Piece& piece = *unvisited_.back();
      unvisited_.pop_back();
      for (size_t at = 0; at < piece.tokens.size(); ++at) {
        if (may_use_declaration(piece.tokens, at)) need(piece.tokens[at]);
        if (!piece.tokens[at].starts_with('#')) continue;
        for (const std::string_view in_directive : cpp_tokens(piece.tokens[at].substr(1))) need(in_directive);
      }
    }
    print(unit, false);
  }

  std::string text() && { return std::move(text_); }

 private:
  struct File {
    std::vector<std::string_view> tokens;
    std::vector<Piece> pieces;
  };

  const Header* header_included_by(std::string_view directive) const {
    constexpr std::string_view start = "#include \"";
    if (!directive.starts_with(start)) return nullptr;
    directive.remove_prefix(start.size());
    const auto found = std::ranges::find(headers_, directive.substr(0, directive.find('"')), &Header::path);
    return found == headers_.end() ? nullptr : &*found;
  }

  void read(const Header& source) {
    if (files_.contains(&source)) return;
    File& file = files_[&source];
    file.tokens = cpp_tokens(source.text);
    for (Tokens rest = file.tokens; !rest.empty(); rest = rest.subspan(file.pieces.back().tokens.size()))
      file.pieces.push_back(first_piece(rest));

    for (Piece& piece : file.pieces) {
      piece.included = header_included_by(piece.tokens[0]);
      if (piece.included != nullptr) read(*piece.included);
      if (piece.tokens[0] == "namespace") {
        for (const std::string_view token : piece.tokens) namespaces_.insert(token);
      }
      if (piece.name.empty() || &source == &unit_) {
        keep(piece);
      } else {
        unneeded_.emplace(piece.name, &piece);
      }
    }
  }

  // Not if the word is a member, as in `x.exp` and `T::exp`, or is declared here, as in `f32 exp[]`.
  bool may_use_declaration(Tokens tokens, size_t at) const {
    const auto text = [&](size_t index) { return index < tokens.size() ? tokens[index] : ""; };
    if (!is_word(tokens[at]) || text(at - 1) == ".") return false;
    if (text(at - 1) == "::" && !namespaces_.contains(text(at - 2))) return false;
    return text(at + 1) != "[" || text(at + 2) != "]";
  }

  void need(std::string_view name) {
    const auto [first, end] = unneeded_.equal_range(name);
    for (auto entry = first; entry != end; ++entry) keep(*entry->second);
    unneeded_.erase(first, end);
  }

  void keep(Piece& piece) {
    piece.is_needed = true;
    unvisited_.push_back(&piece);
  }

  // Each piece takes with it the comments before it.
  void print(const Header& source, bool is_conditional) {
    size_t begin = 0;
    int64_t line = 1;
    int open_conditions = 0;
    bool follows = false;
    for (const Piece& piece : files_[&source].pieces) {
      const std::string_view first = piece.tokens.front();
      const size_t end = piece.tokens.back().end() - source.text.begin();
      const std::string_view text = source.text.substr(begin, end - begin);
      open_conditions += first.starts_with("#if") ? 1 : first.starts_with("#endif") ? -1 : 0;
      const bool is_printed = piece.is_needed && piece.included == nullptr;
      if (piece.included != nullptr) include(*piece.included, is_conditional || open_conditions > 0);
      if (is_printed && !follows) text_ += fmt::format("\n#line {} \"{}\"\n", line, source.path);
      if (is_printed) text_ += text;
      // The compiler misses a #line in a branch that it skips.
      follows = is_printed && !first.starts_with("#e");
      line += std::ranges::count(text, '\n');
      begin = end;
    }
  }

  // Under an #if, only the compiler knows which #include of a header is the first.
  void include(const Header& header, bool is_conditional) {
    if (included_.contains(&header)) return;
    if (!is_conditional) included_.insert(&header);
    text_ += fmt::format("\n#ifndef WOOTZ_HEADER_{0}\n#define WOOTZ_HEADER_{0}", &header - headers_.data());
    print(header, is_conditional);
    text_ += "\n#endif\n";
  }

  const Header& unit_;
  std::span<const Header> headers_;
  std::map<const Header*, File> files_;
  std::set<std::string_view> namespaces_;
  std::unordered_multimap<std::string_view, Piece*> unneeded_;  // By their names.
  std::vector<const Piece*> unvisited_;                         // Needed, but what they use is not yet.
  std::set<const Header*> included_;
  std::string text_;
};

}  // namespace

std::string amalgamate(const Header& unit, std::span<const Header> headers) {
  return Amalgam(unit, headers).text();
}

}  // namespace wootz::toolchain
