#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/salted_hash.hpp"

namespace wootz {

// A hash map from text, for the names in a large model. Its entries lie in the order of their insertion,
// which is near to the order of their use, so only its small index is read at random. A std::unordered_map
// misses the cache several times for each entry that it adds, finds or frees.
// References to entries stay valid. `Text` may be std::string_view, if what it views outlives the map.
template <class T, class Text = std::string>
class TextMap {
 public:
  using Entries = std::deque<std::pair<Text, T>>;
  using Iterator = Entries::iterator;

  size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  auto find(std::string_view key) { return begin() + index_of(key); }
  auto find(std::string_view key) const { return begin() + index_of(key); }
  bool contains(std::string_view key) const { return index_of(key) < size(); }
  // Throws std::out_of_range if there is none.
  const T& at(std::string_view key) const { return entries_.at(index_of(key)).second; }

  // Gives the key's entry, and whether it is new. The arguments are used only if it is.
  template <class... Arguments>
  std::pair<Iterator, bool> emplace(std::string_view key, Arguments&&... arguments) {
    if (2 * size() >= slots_.size()) grow();
    const uint32_t hash = salted_hash(key);
    Slot& slot = slots_[place_of(key, hash)];
    const bool is_new = slot.entry == none;
    if (is_new) {
      entries_.emplace_back(Text(key), T(std::forward<Arguments>(arguments)...));
      slot = {hash, static_cast<uint32_t>(size() - 1)};
    }
    return {begin() + slot.entry, is_new};
  }

  void insert_or_assign(std::string_view key, T value) {
    if (const auto found = find(key); found != end()) {
      found->second = std::move(value);
    } else {
      emplace(key, std::move(value));
    }
  }

 private:
  static constexpr uint32_t none = UINT32_MAX;

  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = none;
  };

  // The slot that has the key, or else the free one that it would take.
  size_t place_of(std::string_view key, uint32_t hash) const {
    for (size_t place = hash;; ++place) {
      place &= slots_.size() - 1;
      const Slot& slot = slots_[place];
      if (slot.entry == none || (slot.hash == hash && entries_[slot.entry].first == key)) return place;
    }
  }

  // size() if there is none.
  size_t index_of(std::string_view key) const {
    const uint32_t entry = slots_.empty() ? none : slots_[place_of(key, salted_hash(key))].entry;
    return entry == none ? size() : entry;
  }

  void grow() {
    const size_t count = slots_.empty() ? 16 : 2 * slots_.size();
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (slot.entry == none) continue;
      size_t place = slot.hash & (count - 1);
      while (slots_[place].entry != none) place = (place + 1) & (count - 1);
      slots_[place] = slot;
    }
  }

  Entries entries_;
  std::vector<Slot> slots_;  // A power of two of them, at most half in use.
};

// The same without values.
using TextViewSet = TextMap<std::tuple<>, std::string_view>;

}  // namespace wootz
