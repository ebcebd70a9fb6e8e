#pragma once

#include <algorithm>
#include <random>
#include <string>

namespace wootz::test {

// The text after one or two edits: a byte, a number, a word or a line is changed, moved or deleted.
inline std::string mutated(std::string text, uint32_t seed) {
  constexpr const char* numbers[] = {"0", "1", "2", "3", "7", "-1", "n", "4294967296", "9223372036854775807"};
  std::mt19937 random(seed);
  const auto place = [&] { return random() % (text.size() + 1); };
  const auto find = [&](const char* set, size_t from) {
    return std::min(text.find_first_of(set, from), text.size());
  };
  // From one separator up to the next.
  const auto piece = [&](const char* separators) {
    const size_t start = find(separators, place());
    return std::pair{start, find(separators, start + 1) - start};
  };
  for (int edits = 1 + random() % 2; edits > 0; --edits) {
    const uint32_t kind = random() % 8;
    const char* separators = random() % 2 == 0 ? "\n" : " ,[]\n";
    const auto [start, length] = piece(separators);
    if (kind == 0) {
      text.replace(start + length / 2, 1, 1, static_cast<char>(random()));
    } else if (kind == 1) {
      text.erase(start, random() % 16 == 0 ? std::string::npos : length);
    } else if (kind == 2) {
      const auto [from, count] = piece(separators);
      text.replace(start, length, text.substr(from, count));
    } else {
      const size_t digit = find("0123456789", place());
      text.replace(digit, text.find_first_not_of("0123456789", digit) - digit,
                   numbers[random() % std::size(numbers)]);
    }
  }
  return text;
}

}  // namespace wootz::test
