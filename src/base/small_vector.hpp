#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>

namespace wootz {

// Like std::vector, but its first few elements lie inside it and need no allocation. So, unlike with
// std::vector, moving it ends the life of pointers to its elements. It moves a T by copying its bytes.
template <class T, uint32_t inline_capacity>
class SmallVector {
 public:
  using value_type = T;
  using size_type = size_t;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}
  explicit SmallVector(size_t count, const T& value = T()) : SmallVector() { resize(count, value); }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const SmallVector& other) : SmallVector() {
    reserve(other.size_);
    std::uninitialized_copy(other.begin(), other.end(), data());
    size_ = other.size_;
  }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(SmallVector other) noexcept {
    destroy();
    take(other);
    return *this;
  }
  ~SmallVector() { destroy(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return is_inline() ? storage_.items : storage_.heap; }
  const T* data() const { return is_inline() ? storage_.items : storage_.heap; }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  T& front() { return *begin(); }
  const T& front() const { return *begin(); }
  T& back() { return end()[-1]; }
  const T& back() const { return end()[-1]; }

  void reserve(size_t count) {
    if (count > capacity_) grow(count);
  }

  // What is added is taken by value, since it may be an element.
  void push_back(T value) {
    reserve(size() + 1);
    std::construct_at(end(), std::move(value));
    ++size_;
  }

  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    push_back(T(std::forward<Arguments>(arguments)...));
    return back();
  }

  void resize(size_t count, T value = T()) {
    reserve(count);
    while (size_ < count) push_back(value);
    while (size_ > count) pop_back();
  }

  void assign(size_t count, const T& value) { *this = SmallVector(count, value); }
  template <std::input_iterator Iterator>
  void assign(Iterator first, Iterator last) {
    *this = SmallVector(first, last);
  }

  template <std::input_iterator Iterator>
  T* insert(const T* place, Iterator first, Iterator last) {
    const ptrdiff_t index = place - begin();
    const size_t old_size = size_;
    append(first, last);
    std::rotate(begin() + index, begin() + old_size, end());
    return begin() + index;
  }
  T* insert(const T* place, std::initializer_list<T> items) {
    return insert(place, items.begin(), items.end());
  }
  T* insert(const T* place, T value) { return insert(place, &value, &value + 1); }
  T* insert(const T* place, size_t count, const T& value) {
    const SmallVector copies(count, value);
    return insert(place, copies.begin(), copies.end());
  }

  void pop_back() { std::destroy_at(data() + --size_); }
  void clear() { resize(0); }

  T* erase(const T* first, const T* last) {
    T* const place = begin() + (first - begin());
    if (first != last) resize(std::move(place + (last - first), end(), place) - begin());
    return place;
  }
  T* erase(const T* place) { return erase(place, place + 1); }

  bool operator==(const SmallVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  union Storage {
    Storage() {}
    ~Storage() {}
    T items[inline_capacity];
    T* heap;
  };

  bool is_inline() const { return capacity_ == inline_capacity; }

  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }

  [[gnu::noinline]] void grow(size_t count) {
    if (count > UINT32_MAX / 2) throw std::length_error("a list is too long");
    const uint32_t capacity = std::max(static_cast<uint32_t>(count), 2 * capacity_);
    T* const moved = std::allocator<T>().allocate(capacity);
    std::memcpy(static_cast<void*>(moved), static_cast<const void*>(data()), size_ * sizeof(T));
    deallocate();
    storage_.heap = moved;
    capacity_ = capacity;
  }

  void take(SmallVector& other) {
    std::memcpy(static_cast<void*>(&storage_), static_cast<const void*>(&other.storage_), sizeof storage_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, inline_capacity);
  }

  void destroy() {
    std::destroy(begin(), end());
    deallocate();
  }

  void deallocate() {
    if (!is_inline()) std::allocator<T>().deallocate(storage_.heap, capacity_);
  }

  uint32_t size_ = 0;
  uint32_t capacity_ = inline_capacity;
  Storage storage_;
};

}  // namespace wootz
