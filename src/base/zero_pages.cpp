#include "base/zero_pages.hpp"

#include <sys/mman.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "base/failure.hpp"

namespace wootz {
namespace {

// One mapping for each power of two serves every size up to it, for the life of the process.
std::atomic<void*>& mapping_for(size_t size) {
  static std::array<std::atomic<void*>, 65> mappings = {};
  return mappings[std::bit_width(size - 1)];
}

}  // namespace

Bytes zero_pages(size_t size) {
  if (size == 0) return {};
  std::atomic<void*>& mapping = mapping_for(size);
  if (mapping.load() == nullptr) {
    const size_t length = size <= SIZE_MAX / 2 ? std::bit_ceil(size) : size;
    void* data = mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED)
      fail(Failure::Kind::out_of_memory, "out of memory: could not reserve {} bytes", size);
    if (void* none = nullptr; !mapping.compare_exchange_strong(none, data)) munmap(data, length);
  }
  return {nullptr, mapping.load(), size};
}

bool is_zero(const Bytes& bytes) {
  if (bytes.size() == 0 || bytes.data() == mapping_for(bytes.size()).load()) return true;
  return bytes.data()[0] == std::byte{0} &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace wootz
