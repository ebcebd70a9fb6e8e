#include "base/own_pages.hpp"

#include <sys/mman.h>

#include "base/failure.hpp"

namespace wootz {
namespace {

Bytes anonymous_mapping(size_t size, int protection) {
  void* data = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED)
    fail(Failure::Kind::out_of_memory, "out of memory: could not allocate {} bytes", size);
  return {std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); }), data, size};
}

}  // namespace

Bytes allocate_own_pages(size_t size) {
  constexpr size_t smallest = 256 << 10;  // A process may have only 65,530 mappings.
  if (size < smallest) return Bytes::allocate(size);
  if (size < huge_page_bytes) return anonymous_mapping(size, PROT_READ | PROT_WRITE);
  const Bytes room = anonymous_mapping(size + huge_page_bytes, PROT_READ | PROT_WRITE);
  Bytes bytes = room.slice(-reinterpret_cast<uintptr_t>(room.data()) % huge_page_bytes, size);
  madvise(bytes.mutable_data(), size, MADV_HUGEPAGE);  // Only advice, so a refusal is harmless.
  return bytes;
}

Bytes reserve_addresses(size_t size) { return anonymous_mapping(size, PROT_NONE); }

}  // namespace wootz
