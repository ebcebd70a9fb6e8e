#include "language/chat/jinja/lexer.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.hpp"
#include "language/chat/jinja/printing.hpp"
#include "language/chat/jinja/unicode.hpp"

namespace wootz::jinja {
namespace {

constexpr size_t npos = std::string_view::npos;

// Every line ends with \n, except the last.
std::string with_plain_newlines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    while (true) {
      size_t open = source_.find('{', at_);
      while (open != npos && !is_one_of(open + 1, "{%#")) open = source_.find('{', open + 1);
      if (open == npos) break;
      const char kind = source_[open + 1];
      const size_t raw_begin = kind == '%' ? after_keyword(open, "raw") : npos;
      add_text_before(open);
      if (raw_begin != npos && (has(raw_begin, "%}") || has(raw_begin, "-%}"))) {
        read_raw(raw_begin);
      } else if (kind == '#') {
        read_comment();
      } else {
        read_tag(kind == '%');
      }
    }
    if (at_ < source_.size()) add(Token::Kind::text, source_.size());
    add(Token::Kind::end, at_);
    return std::move(tokens_);
  }

 private:
  bool has(size_t at, std::string_view text) const {
    return at <= source_.size() && source_.substr(at).starts_with(text);
  }
  bool is_one_of(size_t at, std::string_view choices) const {
    return at < source_.size() && choices.find(source_[at]) != npos;
  }

  size_t after_spaces(size_t at) const {
    while (at < source_.size() && is_space(character_at(source_, at).code))
      at = character_at(source_, at).end;
    return at;
  }

  size_t after_opening(size_t open) const { return open + 2 + is_one_of(open + 2, "-+"); }

  // If the tag at `open` starts with this word, the place after it and its spaces.
  size_t after_keyword(size_t open, std::string_view word) const {
    const size_t at = after_spaces(after_opening(open));
    return has(at, word) ? after_spaces(at + word.size()) : npos;
  }

  // If a tag closes here, the place after it and the white space that it strips.
  size_t after_closing(size_t at, std::string_view closing) const {
    const bool is_block = closing != "}}";
    if (has(at, "-") && has(at + 1, closing)) return after_spaces(at + 3);
    if (is_block && has(at, "+") && has(at + 1, closing)) return at + 3;
    return has(at, closing) ? at + 2 + (is_block && has(at + 2, "\n")) : npos;
  }

  void move_to(size_t at) {
    line_ += static_cast<int>(std::count(source_.begin() + at_, source_.begin() + at, '\n'));
    at_ = at;
  }

  void add(Token::Kind kind, size_t end, std::optional<std::string> text = {}) {
    tokens_.push_back({kind, line_, text ? std::move(*text) : std::string(source_.substr(at_, end - at_))});
    move_to(end);
  }

  void add_text_before(size_t open) {
    size_t end = open;
    const bool strips_all = has(open + 2, "-");
    if (strips_all || !(has(open + 1, "{") || has(open + 2, "+"))) {
      while (end > at_ && (strips_all || source_[end - 1] != '\n')) {
        const Character c = character_before(source_, end);
        if (!is_space(c.code)) break;
        end = c.begin;
      }
      // Otherwise only a block's indentation goes.
      if (!strips_all && end > 0 && source_[end - 1] != '\n') end = open;
    }
    if (end > at_) add(Token::Kind::text, end);
    move_to(open);
  }

  void read_raw(size_t closing) {
    const int line = line_;
    move_to(has(closing, "-") ? after_spaces(closing + 3) : closing + 2);
    for (size_t open = source_.find("{%", at_); open != npos; open = source_.find("{%", open + 1)) {
      const size_t after = after_keyword(open, "endraw");
      const size_t end = after == npos ? npos : after_closing(after, "%}");
      if (end == npos) continue;
      add_text_before(open);
      return move_to(end);
    }
    fail_at(line, "`raw` has no `endraw`");
  }

  void read_comment() {
    const size_t begin = after_opening(at_);
    const size_t close = source_.find("#}", begin);
    if (close == npos) fail_at(line_, "a comment is not closed");
    move_to(after_closing(close - (close > begin && is_one_of(close - 1, "-+")), "#}"));
  }

  void read_tag(bool is_block) {
    const std::string closing = is_block ? "%}" : "}}";
    add(Token::Kind::symbol, after_opening(at_), is_block ? "{%" : "{{");
    // Within brackets, `}}` closes two dicts.
    for (int depth = 0;;) {
      move_to(after_spaces(at_));
      if (at_ == source_.size()) return;
      if (const size_t end = depth > 0 ? npos : after_closing(at_, closing); end != npos) {
        return add(Token::Kind::symbol, end, closing);
      }
      depth += is_one_of(at_, "([{") - is_one_of(at_, ")]}");
      read_token();
    }
  }

  void read_token() {
    if (is_one_of(at_, decimal)) return read_number();
    if (is_one_of(at_, "'\"")) return read_string();
    for (const std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (has(at_, symbol)) return add(Token::Kind::symbol, at_ + 2);
    }
    if (is_one_of(at_, "+-*/%~()[]{}<>=.:|,")) return add(Token::Kind::symbol, at_ + 1);

    size_t end = at_;
    for (const Character c : Characters(source_.substr(at_))) {
      if (c.code != '_' && !is_letter(c.code) && !is_decimal(c.code)) break;
      end = at_ + c.end;
    }
    if (end == at_) {
      const std::string_view character = source_.substr(at_, character_at(source_, at_).end - at_);
      fail_at(line_, fmt::format("unexpected character `{}`", excerpt(character)));
    }
    add(Token::Kind::name, end);
  }

  // Single underscores may stand before digits.
  size_t after_digits(size_t at, std::string_view digits) const {
    while (is_one_of(at + has(at, "_"), digits)) at += 1 + has(at, "_");
    return at;
  }

  void read_number() {
    const size_t whole = after_digits(at_, decimal);
    size_t end = whole;
    // `x.0.1` is two subscripts.
    if (source_[at_ - 1] != '.') {
      if (has(end, ".") && is_one_of(end + 1, decimal)) end = after_digits(end + 1, decimal);
      const size_t exponent = end + 1 + is_one_of(end + 1, "+-");
      if (is_one_of(end, "eE") && is_one_of(exponent, decimal)) end = after_digits(exponent, decimal);
    }
    if (end != whole) return add(Token::Kind::floating, end);
    if (has(at_, "0")) {
      const std::string_view digits = is_one_of(at_ + 1, "xX")   ? "0123456789abcdefABCDEF"
                                      : is_one_of(at_ + 1, "oO") ? "01234567"
                                      : is_one_of(at_ + 1, "bB") ? "01"
                                                                 : "";
      end = after_digits(at_ + 2, digits);
      if (end == at_ + 2) end = after_digits(at_, "0");
    }
    add(Token::Kind::integer, end);
  }

  void read_string() {
    std::string text;
    size_t at = at_ + 1;
    while (!has(at, source_.substr(at_, 1))) {
      if (at + has(at, "\\") >= source_.size()) fail_at(line_, "a string is not closed");
      if (source_[at] == '\\') {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    add(Token::Kind::string, at + 1, std::move(text));
  }

  // From just after the backslash. Returns where the escape ends.
  size_t read_escape(size_t at, std::string& text) const {
    const Character c = character_at(source_, at);
    const size_t simple = std::string_view("\\'\"abfnrtv").find(source_[at]);
    if (simple != npos) {
      text += "\\'\"\a\b\f\n\r\t\v"[simple];
    } else if (is_one_of(at, "01234567xuU")) {
      const size_t hex_digits = c.code == 'x' ? 2 : c.code == 'u' ? 4 : c.code == 'U' ? 8 : 0;
      const std::string_view digits = hex_digits ? source_.substr(at + 1, hex_digits) : source_.substr(at, 3);
      uint32_t code = 0;
      const char* end =
          std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits ? 16 : 8).ptr;
      if (end < digits.data() + hex_digits || code > 0x10ffff) fail_at(line_, "a string has a bad escape");
      if (code >= 0xd800 && code <= 0xdfff) fail_at(line_, "the escape of a surrogate is not supported");
      text += to_utf8(code);
      return end - source_.data();
    } else if (c.code == 'N') {
      fail_at(line_, "the escape \\N is not supported");
    } else if (c.code >= 0x80) {
      text += backslash_escape(c.code);  // An accident of how Jinja reads strings.
    } else if (c.code != '\n') {
      text += {'\\', source_[at]};
    }
    return c.end;
  }

  static constexpr std::string_view decimal = "0123456789";

  std::string_view source_;
  size_t at_ = 0;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source) { return Lexer(with_plain_newlines(source)).run(); }

void fail_at(int line, std::string_view message) { fail("line {}: {}", line, message); }

}  // namespace wootz::jinja
