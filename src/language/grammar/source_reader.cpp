#include "language/grammar/source_reader.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "language/grammar/limits.hpp"
#include "language/grammar/steps.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {

SourceReader::SourceReader(std::string_view source, std::string_view what) : source_(source), what_(what) {
  require(source.size() <= limits::grammar_source_bytes, "{} has {} bytes, and at most {} are supported",
          what, source.size(), limits::grammar_source_bytes);
  take_step(std::ssize(source));
  require(valid_utf8(source) == source, "{} is not valid UTF-8", what);
}

bool SourceReader::take(std::string_view text) {
  if (!rest().starts_with(text)) return false;
  skip(text.size());
  return true;
}

void SourceReader::refuse(std::string_view why) const {
  const std::string_view before = source_.substr(0, at_);
  const size_t line_start = before.rfind('\n') + 1;
  fail("cannot use {}: {} (line {}, column {})", what_, why, std::ranges::count(before, '\n') + 1,
       at_ - line_start + 1);
}

char32_t SourceReader::raw_character() {
  if (done()) refuse("it ends too soon");
  const Character character = first_character(rest());
  skip(character.size);
  return character.code;
}

char32_t SourceReader::hexadecimal(size_t digits) {
  const std::string_view text = rest().substr(0, digits);
  uint32_t code = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), code, 16);
  if (error != std::errc() || end - text.data() != static_cast<ptrdiff_t>(digits) || code > last_character)
    refuse(fmt::format("this escape needs the {} hexadecimal digits of a character", digits));
  skip(digits);
  return code;
}

char32_t SourceReader::character() {
  if (!take("\\")) return raw_character();
  switch (const char32_t code = raw_character()) {
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'f': return '\f';
    case 'v': return '\v';
    case 'x': return hexadecimal(2);
    case 'U': return hexadecimal(8);
    case 'u': {
      const char32_t high = hexadecimal(4);
      if (high < 0xd800 || high > 0xdbff || !take("\\u")) return high;
      const char32_t low = hexadecimal(4);
      if (low < 0xdc00 || low > 0xdfff) refuse("half of a surrogate pair is missing");
      return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
    }
    default:
      if (code < 0x80 && std::isalnum(static_cast<int>(code)) != 0)
        refuse(fmt::format("the escape \\{} is not supported", static_cast<char>(code)));
      return code;
  }
}

std::optional<CharacterSet> SourceReader::shorthand() {
  static const std::pair<char, CharacterSet> sets[] = {
      {'d', CharacterSet::between('0', '9')},
      {'w', CharacterSet({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}})},
      {'s', CharacterSet({{'\t', '\r'},
                          {' ', ' '},
                          {0xa0, 0xa0},
                          {0x1680, 0x1680},
                          {0x2000, 0x200a},
                          {0x2028, 0x2029},
                          {0x202f, 0x202f},
                          {0x205f, 0x205f},
                          {0x3000, 0x3000},
                          {0xfeff, 0xfeff}})}};
  for (const auto& [letter, set] : sets) {
    if (take(std::string{'\\', letter})) return set;
    if (take(std::string{'\\', static_cast<char>(letter - 'a' + 'A')})) return ~set;
  }
  return std::nullopt;
}

CharacterSet SourceReader::character_class() {
  const bool is_negated = take("^");
  if (rest().starts_with(']')) refuse("a class is empty; write \\] for a bracket");
  std::vector<CharacterSet::Range> ranges;
  while (!take("]")) {
    if (done()) refuse("a ] is missing");
    if (rest().starts_with("[:")) refuse("POSIX classes are not supported; write \\[ for a bracket");
    if (const std::optional<CharacterSet> set = shorthand()) {
      ranges.insert(ranges.end(), set->ranges().begin(), set->ranges().end());
      continue;
    }
    const char32_t first = character();
    const char32_t last = !rest().starts_with("-]") && take("-") ? character() : first;
    if (last < first) refuse("a range runs backwards");
    ranges.emplace_back(first, last);
  }
  const CharacterSet set(std::move(ranges));
  return is_negated ? ~set : set;
}

std::optional<int64_t> SourceReader::number() {
  std::optional<int64_t> value;
  for (; !done() && rest()[0] >= '0' && rest()[0] <= '9'; skip(1)) {
    value = value.value_or(0) * 10 + (rest()[0] - '0');
    if (*value > limits::grammar_repeats)
      refuse(fmt::format("at most {} repeats are supported", limits::grammar_repeats));
  }
  return value;
}

std::optional<Count> SourceReader::repeats() {
  if (take("*")) return Count();
  if (take("+")) return Count{1, unbounded};
  if (take("?")) return Count{0, 1};
  const size_t start = at_;
  if (!take("{")) return std::nullopt;
  const std::optional<int64_t> least = number();
  const std::optional<int64_t> most = take(", ") || take(",") ? number() : least;
  if ((!least && !most) || !take("}")) {
    at_ = start;
    return std::nullopt;
  }
  const Count count{least.value_or(0), most.value_or(unbounded)};
  if (count.least > count.most) refuse("the counts of a repeat run backwards");
  return count;
}

void SourceReader::enter() {
  if (++depth_ > limits::grammar_nesting)
    refuse(fmt::format("it nests deeper than the limit of {} levels", limits::grammar_nesting));
}

void SourceReader::leave() {
  if (!take(")")) refuse("a ) is missing");
  --depth_;
}

}  // namespace wootz::language
