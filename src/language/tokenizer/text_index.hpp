#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wootz::language {

// A list of borrowed texts, and a hash table over them that costs about 8 bytes for each.
class TextIndex {
 public:
  // `what` names the texts, should there be too many.
  TextIndex(std::vector<std::string_view> texts, std::string_view what);

  int32_t size() const { return static_cast<int32_t>(texts_.size()); }
  std::string_view operator[](int32_t position) const { return texts_[position]; }

  // Copies the texts, so that they are no longer borrowed.
  void keep_copies();
  // Enters a text in the hash table, unless an equal one is there already.
  void add(int32_t position);
  std::optional<int32_t> find(std::string_view text) const;

 private:
  struct Place {
    size_t slot;  // That of the text, or the empty one that it would take.
    uint32_t tag;
  };
  Place locate(std::string_view text) const;

  std::vector<std::string_view> texts_;
  std::shared_ptr<std::string> copies_;
  // Zero if empty. Otherwise a position plus one, over a tag of the hash that spares most comparisons.
  std::vector<uint32_t> slots_;
  uint64_t salt_;  // Random, so that no file can be made to collide.
};

}  // namespace wootz::language
