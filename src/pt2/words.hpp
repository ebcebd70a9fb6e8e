#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace wootz::pt2 {

// The non-empty pieces of `text` between separators.
inline std::vector<std::string_view> split(std::string_view text, char separator = ' ') {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

}  // namespace wootz::pt2
