#include "language/tokenizer/merging.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "language/tokenizer/unicode.hpp"

namespace wootz::language {
namespace {

constexpr auto later = [](const auto& a, const auto& b) {
  return a.cost != b.cost ? a.cost > b.cost : a.start > b.start;
};

}  // namespace

void Merger::offer(std::string_view word, uint32_t start) {
  const uint32_t middle = pieces_[start].end;
  if (middle == word.size()) return;
  const uint32_t end = pieces_[middle].end;
  if (const auto cost = cost_(word.substr(start, end - start), middle - start)) {
    heap_.push_back({*cost, start, end});
    std::push_heap(heap_.begin(), heap_.end(), later);
  }
}

const std::vector<std::string_view>& Merger::merge(std::string_view word, size_t tail_bytes) {
  require(word.size() < UINT32_MAX, "cannot tokenize a word of {} bytes; split the text", word.size());
  const auto size = static_cast<uint32_t>(word.size());
  pieces_.assign(size + 1, {});
  for (uint32_t start = 0; start < size; start = pieces_[start].end) {
    const size_t bytes = start + tail_bytes == size ? tail_bytes : first_character(word.substr(start)).size;
    pieces_[start].end = start + static_cast<uint32_t>(bytes);
    pieces_[pieces_[start].end].previous = start;
  }
  for (uint32_t start = 0; start < size; start = pieces_[start].end) offer(word, start);

  while (!heap_.empty()) {
    std::pop_heap(heap_.begin(), heap_.end(), later);
    const auto [cost, start, end] = heap_.back();
    heap_.pop_back();
    const uint32_t middle = pieces_[start].end;
    if (middle == 0 || pieces_[middle].end != end) continue;  // One of the two has been joined to another.
    pieces_[middle].end = 0;
    pieces_[start].end = end;
    pieces_[end].previous = start;
    if (start > 0) offer(word, pieces_[start].previous);
    offer(word, start);
  }

  result_.clear();
  for (uint32_t start = 0; start < size; start = pieces_[start].end)
    result_.push_back(word.substr(start, pieces_[start].end - start));
  return result_;
}

MergeList::MergeList(const gguf::Metadata& metadata)
    : merges_(metadata.texts("tokenizer.ggml.merges"), "merges") {
  for (int32_t rank = 0; rank < merges_.size(); ++rank) {
    if (merges_[rank].find(' ', 1) == std::string_view::npos)
      fail("merge {} of the tokenizer is '{}', not two pieces with a space between", rank,
           escaped(merges_[rank].substr(0, 80)));
    merges_.add(rank);
  }
}

MergeList::MergeList(std::vector<std::string_view> merges, char separator)
    : merges_(std::move(merges), "merges"), separator_(separator) {
  merges_.keep_copies();
  for (int32_t rank = merges_.size() - 1; rank >= 0; --rank) merges_.add(rank);
}

Merger MergeList::merger() const {
  return Merger([this, key = std::string()](std::string_view joined,
                                            size_t left_bytes) mutable -> std::optional<float> {
    key.assign(joined, 0, left_bytes).append(1, separator_).append(joined, left_bytes);
    // An index has fewer than 2^24 texts, so a float holds each rank exactly.
    if (const auto rank = merges_.find(key)) return static_cast<float>(*rank);
    return std::nullopt;
  });
}

}  // namespace wootz::language
