#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace wootz::language {

// Finds those of some borrowed texts that another text starts with.
class PrefixIndex {
 public:
  struct Entry {
    std::string_view text;
    int32_t value;
  };

  // Empty texts are left out, and of equal ones the lowest value counts.
  explicit PrefixIndex(std::vector<Entry> entries = {});

  // Calls `take` with each Entry, the shortest first.
  void each_prefix(std::string_view text, const auto& take) const {
    if (text.empty()) return;
    // The sorted list serves as a trie: each byte narrows it to the texts that agree so far.
    const auto lead = static_cast<uint8_t>(text[0]);
    std::span candidates = std::span(entries_).subspan(starts_[lead], starts_[lead + 1] - starts_[lead]);
    for (size_t size = 1; !candidates.empty(); ++size) {
      if (candidates[0].text.size() == size) take(candidates[0]);
      if (size == text.size()) return;
      const auto next_byte = [size](const Entry& entry) {
        return size < entry.text.size() ? entry.text[size] & 0xff : -1;
      };
      const auto agreeing = std::ranges::equal_range(candidates, text[size] & 0xff, {}, next_byte);
      candidates = {agreeing.begin(), agreeing.end()};
    }
  }

 private:
  std::vector<Entry> entries_;
  std::array<uint32_t, 257> starts_{};  // Of the entries with each first byte.
};

}  // namespace wootz::language
