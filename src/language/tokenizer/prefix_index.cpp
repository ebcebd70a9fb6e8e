#include "language/tokenizer/prefix_index.hpp"

#include <numeric>

namespace wootz::language {

PrefixIndex::PrefixIndex(std::vector<Entry> entries) : entries_(std::move(entries)) {
  std::erase_if(entries_, [](const Entry& entry) { return entry.text.empty(); });
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::pair(entry.text, entry.value); });
  for (const Entry& entry : entries_) ++starts_[static_cast<uint8_t>(entry.text[0]) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

}  // namespace wootz::language
