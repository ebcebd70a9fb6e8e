#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace wootz {

inline constexpr size_t cache_line_bytes = 64;
inline constexpr size_t huge_page_bytes = size_t{2} << 20;

// A range of memory that keeps its owner (an allocation, a mapped file) alive. Copies share the memory.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, const void* data, size_t size)
      : owner_(std::move(owner)), data_(static_cast<const std::byte*>(data)), size_(size) {}

  // Uninitialised and aligned to a cache line; large blocks ask for huge pages. Throws Error when out of
  // memory.
  static Bytes allocate(size_t size);
  static Bytes copy_of(std::string_view text);

  const std::byte* data() const { return data_; }
  // Only for memory that came from allocate().
  std::byte* mutable_data() const { return const_cast<std::byte*>(data_); }
  size_t size() const { return size_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }
  Bytes slice(size_t offset, size_t size) const;

 private:
  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace wootz
