#include "language/grammar/character_set.hpp"

#include <algorithm>

#include "base/joined.hpp"

namespace wootz::language {

CharacterSet::CharacterSet(std::vector<Range> ranges) {
  std::ranges::sort(ranges);
  for (const auto& [first, last] : ranges) {
    if (!ranges_.empty() && first <= ranges_.back().second + 1) {
      ranges_.back().second = std::max(ranges_.back().second, last);
    } else {
      ranges_.emplace_back(first, last);
    }
  }
}

bool CharacterSet::contains(char32_t code) const {
  return std::ranges::any_of(ranges_,
                             [&](Range range) { return range.first <= code && code <= range.second; });
}

CharacterSet CharacterSet::operator~() const {
  CharacterSet others;
  char32_t next = 0;
  for (const auto& [first, last] : ranges_) {
    if (next < first) others.ranges_.emplace_back(next, first - 1);
    next = last + 1;
  }
  if (next <= last_character) others.ranges_.emplace_back(next, last_character);
  return others;
}

CharacterSet CharacterSet::operator|(const CharacterSet& other) const {
  return CharacterSet(joined(ranges_, other.ranges_));
}

}  // namespace wootz::language
