#include "runtime/state.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/failure.hpp"

namespace wootz::runtime {
namespace {

// Below this, clearing memory is cheaper than faulting it in again.
constexpr size_t smallest_lazy_bytes = size_t{256} << 10;

bool is_lazy(const State& state, size_t bytes) {
  return state.initial.size() == 0 && bytes >= smallest_lazy_bytes;
}

bool is_zero(const std::byte* data, size_t size) {
  return data[0] == std::byte{0} && std::memcmp(data, data + 1, size - 1) == 0;
}

}  // namespace

Bytes allocate_state(const State& state) {
  const size_t bytes = state.bytes();
  if (!is_lazy(state, bytes)) {
    Bytes memory = Bytes::allocate(bytes);
    reset_state(state, memory);
    return memory;
  }
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    fail(Failure::Kind::out_of_memory, "out of memory: could not allocate {} bytes for state '{}'", bytes,
         escaped(state.name));
  }
  return {std::shared_ptr<void>(data, [bytes](void* start) { munmap(start, bytes); }), data, bytes};
}

void reset_state(const State& state, const Bytes& memory) {
  // The system refuses to take back pages that are locked.
  if (is_lazy(state, memory.size()) && madvise(memory.mutable_data(), memory.size(), MADV_DONTNEED) == 0)
    return;
  if (state.initial.size() == 0) {
    std::memset(memory.mutable_data(), 0, memory.size());
  } else {
    std::memcpy(memory.mutable_data(), state.initial.data(), memory.size());
  }
}

void assign_state(const State& state, const Bytes& memory, const Bytes& value) {
  if (!is_lazy(state, memory.size())) {
    std::memcpy(memory.mutable_data(), value.data(), memory.size());
    return;
  }
  reset_state(state, memory);
  constexpr size_t page_bytes = 4096;
  for (size_t offset = 0; offset < memory.size(); offset += page_bytes) {
    const size_t size = std::min(page_bytes, memory.size() - offset);
    if (!is_zero(value.data() + offset, size))
      std::memcpy(memory.mutable_data() + offset, value.data() + offset, size);
  }
}

}  // namespace wootz::runtime
