#pragma once

#include <cstddef>
#include <vector>

namespace wootz {

// A list that grows a block at a time. The allocator reuses blocks, whereas one large array would be new
// pages from the system each time, and they are long enough to be read as a stream, unlike a deque's.
// Growth moves no element, except after a copy or shrink_to_fit().
template <class T>
class BlockVector {
 public:
  template <class List, class Element>
  struct Iterator {
    using value_type = T;
    using difference_type = ptrdiff_t;

    List* list = nullptr;
    size_t index = 0;

    Element& operator*() const { return (*list)[index]; }
    Element* operator->() const { return &**this; }
    Iterator& operator++() {
      ++index;
      return *this;
    }
    Iterator operator++(int) { return {list, index++}; }
    bool operator==(const Iterator&) const = default;
  };

  BlockVector() = default;
  BlockVector(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  size_t size() const {
    return blocks_.empty() ? 0 : (blocks_.size() - 1) * block_size + blocks_.back().size();
  }
  T& operator[](size_t index) { return blocks_[index / block_size][index % block_size]; }
  const T& operator[](size_t index) const { return blocks_[index / block_size][index % block_size]; }
  T& back() { return blocks_.back().back(); }
  const T& back() const { return blocks_.back().back(); }
  Iterator<BlockVector, T> begin() { return {this, 0}; }
  Iterator<BlockVector, T> end() { return {this, size()}; }
  Iterator<const BlockVector, const T> begin() const { return {this, 0}; }
  Iterator<const BlockVector, const T> end() const { return {this, size()}; }

  T& push_back(T&& item) { return block_with_room().emplace_back(std::move(item)); }
  T& push_back(const T& item) { return block_with_room().emplace_back(item); }

  // Keeps the first `count`, of which there must be as many.
  void truncate(size_t count) {
    blocks_.resize((count + block_size - 1) / block_size);
    if (count % block_size != 0) blocks_.back().resize(count % block_size);
  }

  void shrink_to_fit() {
    if (!blocks_.empty()) blocks_.back().shrink_to_fit();
  }

 private:
  static constexpr size_t block_size = 256;

  std::vector<T>& block_with_room() {
    if (blocks_.empty() || blocks_.back().size() == block_size) blocks_.emplace_back().reserve(block_size);
    return blocks_.back();
  }

  std::vector<std::vector<T>> blocks_;  // All but the last are full.
};

}  // namespace wootz
