#include "language/tokenizer/pattern_syntax.hpp"

#include "base/error.hpp"

namespace wootz::language {
namespace {

// PCRE2's own \s includes U+180E, and its \w leaves out marks.
constexpr std::string_view space_members = R"(\t-\r\x85\pZ)";
constexpr std::string_view word_members =
    R"(\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{24b6}-\x{24e9}\x{1f130}-\x{1f149}\x{1f150}-\x{1f169}\x{1f170}-\x{1f189})";
// Oniguruma takes these fractions and superscripts for word characters too, but not within a class.
constexpr std::string_view latin1_word_members = R"(\xb2\xb3\xb9\xbc-\xbe)";

class SyntaxRewriter {
 public:
  SyntaxRewriter(std::string_view pattern, const std::function<bool(std::string_view)>& compiles)
      : pattern_(pattern), rest_(pattern), compiles_(compiles) {}

  std::string run() {
    std::string result;
    while (!rest_.empty()) result += rest_[0] == '\\' ? escape() : classes_ > 0 ? within_class() : outside();
    return result;
  }

 private:
  std::string take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  [[noreturn]] void refuse(std::string_view part) const {
    fail("the pattern '{}' has '{}', which Wootz does not support", escaped(pattern_.substr(0, 200)),
         escaped(part.substr(0, 40)));
  }

  std::string outside() {
    if (rest_[0] == '[') {
      classes_ = 1;
      std::string opening = take(rest_.starts_with("[^") ? 2 : 1);
      return rest_.starts_with(']') ? opening + take(1) : opening;
    }
    if (rest_.starts_with("(*") || rest_.starts_with("{,")) refuse(rest_.substr(0, 2));
    if (rest_.starts_with("(?")) {  // Of the options, only `i` means the same.
      const size_t end = rest_.find_first_not_of("i-", 2);
      if (end != rest_.find_first_of(":)=!<>", 2)) refuse(rest_.substr(0, end + 1));
    }
    if (rest_[0] == '{') {  // To Oniguruma, {1,3}+ repeats the repetition, and {3}? makes it optional.
      const size_t end = rest_.find_first_not_of("0123456789,", 1);
      const std::string_view count = rest_.substr(0, end);
      const std::string_view after = rest_.substr(count.size());
      if (after.starts_with("}+") || (after.starts_with("}?") && count.find(',') == std::string_view::npos))
        refuse(rest_.substr(0, end + 2));
    }
    return take(1);
  }

  // A class within a class adds its members.
  std::string within_class() {
    for (const std::string_view part : {"&&", "[^", "[:", "[]"})
      if (rest_.starts_with(part)) refuse(part);
    std::string next = take(1);
    if (next == "[") ++classes_;
    if (next == "]") --classes_;
    return next == "[" || (next == "]" && classes_ > 0) ? "" : next;
  }

  std::string escape() {
    std::string both = take(2);
    const char letter = both.back();
    const bool is_outside = classes_ == 0;
    const std::string word = fmt::format("[{}{}]", word_members, latin1_word_members);
    if (letter == 's') return is_outside ? fmt::format("[{}]", space_members) : std::string(space_members);
    if (letter == 'S' && is_outside) return fmt::format("[^{}]", space_members);
    if (letter == 'w') return is_outside ? word : std::string(word_members);
    if (letter == 'W' && is_outside) return "[^" + word.substr(1);
    if (letter == 'b' && is_outside) return fmt::format("(?(?<={0})(?!{0})|(?={0}))", word);
    if (letter == 'B' && is_outside) return fmt::format("(?(?<={0})(?={0})|(?!{0}))", word);
    if (letter == 'v') return R"(\x0b)";
    if (letter == 'u') return fmt::format(R"(\x{{{}}})", take(4));
    if ((letter == 'p' || letter == 'P' || letter == 'x') && rest_.starts_with('{')) {
      const size_t end = rest_.find('}');
      const std::string name = take(end == std::string_view::npos ? end : end + 1).substr(1);
      // Since 10.40, PCRE2 counts the punctuation that a script shares with others unless told not to.
      const std::string script = both + "{sc:" + name;
      return compiles_(script) ? script : both + "{" + name;
    }
    const bool is_letter = (letter | 0x20) >= 'a' && (letter | 0x20) <= 'z';
    if (is_letter && std::string_view("SdDpPxrntfAzZG").find(letter) == std::string_view::npos) refuse(both);
    return both;
  }

  std::string_view pattern_;
  std::string_view rest_;
  const std::function<bool(std::string_view)>& compiles_;
  int classes_ = 0;  // How many are open.
};

}  // namespace

std::string pcre2_syntax(std::string_view pattern, const std::function<bool(std::string_view)>& compiles) {
  return SyntaxRewriter(pattern, compiles).run();
}

}  // namespace wootz::language
