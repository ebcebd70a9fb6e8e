#include "base/nearest.hpp"

#include <algorithm>
#include <numeric>

namespace wootz {
namespace {

// Levenshtein's, with the price of a replacement doubled, so that a name finds what it is an abbreviation of.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 2);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view nearest(std::string_view name, const std::vector<std::string_view>& candidates) {
  if (candidates.empty()) return {};
  name = name.substr(0, 256);  // It may come from a file, and be of any length.
  return std::ranges::min(candidates, {},
                          [&](std::string_view candidate) { return edit_distance(name, candidate); });
}

}  // namespace wootz
