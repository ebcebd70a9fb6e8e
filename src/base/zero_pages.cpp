#include "base/zero_pages.hpp"

#include <sys/mman.h>

#include "base/error.hpp"

namespace wootz {

Bytes zero_pages(size_t size) {
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(data != MAP_FAILED, "out of memory: could not reserve {} bytes", size);
  return {std::shared_ptr<void>(data, [size](void* start) { munmap(start, size); }), data, size};
}

}  // namespace wootz
