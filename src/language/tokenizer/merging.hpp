#pragma once

#include <functional>

#include "formats/gguf/metadata.hpp"
#include "language/tokenizer/text_index.hpp"

namespace wootz::language {

// Joins the characters of a word, always the neighbours of lowest cost first and of those the leftmost, in
// n log n time. It keeps its memory from word to word.
class Merger {
 public:
  // The cost of making `joined` from its first `left_bytes` and the rest, if they can be joined.
  using Cost = std::function<std::optional<float>(std::string_view joined, size_t left_bytes)>;

  explicit Merger(Cost cost) : cost_(std::move(cost)) {}
  // The pieces point into `word`, and the list lasts until the next call. The last `tail_bytes` start as one
  // piece.
  const std::vector<std::string_view>& merge(std::string_view word, size_t tail_bytes = 0);

 private:
  // Kept at the offset where a piece starts. Offsets inside a piece have an `end` of zero.
  struct Piece {
    uint32_t previous = 0;
    uint32_t end = 0;
  };
  struct Pair {
    float cost;
    uint32_t start;
    uint32_t end;
  };
  void offer(std::string_view word, uint32_t start);

  Cost cost_;
  std::vector<Piece> pieces_;
  std::vector<Pair> heap_;
  std::vector<std::string_view> result_;
};

// A file's list of merges, each of which costs its position.
class MergeList {
 public:
  // The metadata must outlive it.
  explicit MergeList(const gguf::Metadata& metadata);
  // It copies the merges. Of equal ones the last counts, as in Hugging Face's tokenizers.
  MergeList(std::vector<std::string_view> merges, char separator);
  Merger merger() const;

 private:
  TextIndex merges_;  // Each is two pieces with the separator between.
  char separator_ = ' ';
};

}  // namespace wootz::language
