#include "base/bytes.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/failure.hpp"

namespace wootz {

Bytes Bytes::allocate(size_t size) {
  const bool huge = size >= huge_page_bytes;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? huge_page_bytes : cache_line_bytes, std::max(size, cache_line_bytes)) !=
      0) {
    fail(Failure::Kind::out_of_memory, "out of memory: could not allocate {} bytes", size);
  }
  if (huge) madvise(data, size, MADV_HUGEPAGE);  // Only advice, so a refusal is harmless.
  return {std::shared_ptr<void>(data, std::free), data, size};
}

Bytes Bytes::copy_of(std::string_view text) {
  Bytes bytes = allocate(text.size());
  std::copy(text.begin(), text.end(), reinterpret_cast<char*>(bytes.mutable_data()));
  return bytes;
}

Bytes Bytes::slice(size_t offset, size_t size) const {
  invariant(offset <= size_ && size <= size_ - offset, "a slice lies within its bytes");
  return {owner_, data_ + offset, size};
}

}  // namespace wootz
