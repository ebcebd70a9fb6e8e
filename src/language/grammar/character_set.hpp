#pragma once

#include <utility>
#include <vector>

namespace wootz::language {

inline constexpr char32_t last_character = 0x10ffff;

// A set of Unicode code points.
class CharacterSet {
 public:
  using Range = std::pair<char32_t, char32_t>;  // With both ends.

  CharacterSet() = default;
  explicit CharacterSet(std::vector<Range> ranges);
  static CharacterSet between(char32_t first, char32_t last) { return CharacterSet({Range(first, last)}); }
  static CharacterSet only(char32_t code) { return between(code, code); }
  static CharacterSet all() { return between(0, last_character); }

  // In order, and apart from each other.
  const std::vector<Range>& ranges() const { return ranges_; }
  bool contains(char32_t code) const;

  CharacterSet operator~() const;
  CharacterSet operator|(const CharacterSet& other) const;
  CharacterSet operator&(const CharacterSet& other) const { return ~(~*this | ~other); }
  bool operator==(const CharacterSet&) const = default;

 private:
  std::vector<Range> ranges_;
};

}  // namespace wootz::language
