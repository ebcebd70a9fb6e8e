#pragma once

#include <atomic>
#include <cstdlib>
#include <new>

// Replaces operator new, so only one file of a test program may include this.

namespace wootz::test {

// Bytes::allocate is counted too, through its shared_ptr.
inline std::atomic<size_t> allocations = 0;

}  // namespace wootz::test

// NOLINTBEGIN(misc-definitions-in-headers)
void* operator new(size_t size) {
  ++wootz::test::allocations;
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
