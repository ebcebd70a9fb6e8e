#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace wootz {

// The pieces of `text` between separators, empty ones included.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

// The same without the empty ones.
inline std::vector<std::string_view> split_words(std::string_view text, char separator = ' ') {
  std::vector<std::string_view> words = split(text, separator);
  std::erase(words, std::string_view());
  return words;
}

}  // namespace wootz
