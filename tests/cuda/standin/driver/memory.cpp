#include "driver/memory.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "driver/context.hpp"
#include "driver/machine.hpp"
#include "driver/stream.hpp"

namespace standin {
namespace {

constexpr size_t alignment = 256;
constexpr size_t guard_bytes = 1 << 20;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

constexpr size_t garbage_run = 4096;
constexpr auto garbage = [] {
  std::array<unsigned char, garbage_run + 1> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = i % 2 == 0 ? 0xff : 0x7f;
  return bytes;
}();

const unsigned char* garbage_for(const void* start) {
  return &garbage[reinterpret_cast<uintptr_t>(start) % 2];
}

size_t round_up(size_t bytes, size_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }

}  // namespace

void fill_with_garbage(void* start, size_t bytes) {
  for (size_t at = 0; at < bytes; at += garbage_run) {
    std::memcpy(static_cast<char*>(start) + at, garbage_for(start), std::min(garbage_run, bytes - at));
  }
}

bool is_garbage(const void* start, size_t bytes) {
  return bytes <= garbage_run && std::memcmp(start, garbage_for(start), bytes) == 0;
}

CUdeviceptr Memory::allocate(size_t bytes) {
  const size_t capacity = machine().memory_bytes;
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation cannot be empty");
  require(bytes <= capacity && used_bytes_ <= capacity - bytes, CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
  const size_t page_bytes = round_up(alignment + bytes, getpagesize());
  void* reserved = mmap(nullptr, page_bytes + 2 * guard_bytes, PROT_NONE, anonymous, -1, 0);
  require(reserved != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  std::byte* pages = static_cast<std::byte*>(reserved) + guard_bytes;
  mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
  fill_with_garbage(pages, page_bytes);
  mprotect(pages, page_bytes, PROT_NONE);

  const auto start = reinterpret_cast<CUdeviceptr>(pages + page_bytes - round_up(bytes, alignment));
  allocations_[start] = {bytes, pages, page_bytes};
  used_bytes_ += bytes;
  ++counts().allocations;
  counts().live_bytes += bytes;
  counts().peak_bytes = std::max(counts().peak_bytes, counts().live_bytes);
  return start;
}

void Memory::free(CUdeviceptr start) {
  const auto node = allocations_.extract(start);
  require(!node.empty(), CUDA_ERROR_INVALID_VALUE, "no allocation starts at {:#x}", start);
  const auto [bytes, pages, page_bytes] = node.mapped();
  // The addresses stay reserved, so that any later use faults.
  madvise(pages, page_bytes, MADV_DONTNEED);
  used_bytes_ -= bytes;
  counts().live_bytes -= bytes;
}

void Memory::free_all() {
  while (!allocations_.empty()) free(allocations_.begin()->first);
}

bool Memory::holds(CUdeviceptr start, size_t bytes) const {
  const auto next = allocations_.upper_bound(start);
  if (next == allocations_.begin()) return false;
  const auto& [base, allocation] = *std::prev(next);
  return bytes <= allocation.bytes && start - base <= allocation.bytes - bytes;
}

void Memory::check_margins() const {
  for (const auto& [start, allocation] : allocations_) {
    auto* const first = reinterpret_cast<std::byte*>(start);
    const size_t slack = round_up(allocation.bytes, alignment) - allocation.bytes;
    if (is_garbage(first - alignment, alignment) && is_garbage(first + allocation.bytes, slack)) continue;
    fill_with_garbage(first - alignment, alignment);
    fill_with_garbage(first + allocation.bytes, slack);
    throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS,
                  fmt::format("a write just outside an allocation of {} bytes", allocation.bytes)};
  }
}

void Memory::protect(int protection) const {
  for (const auto& [start, allocation] : allocations_) {
    mprotect(allocation.pages, allocation.page_bytes, protection);
  }
}

Memory::Access::Access(Memory& memory) : memory_(memory) {
  if (memory_.accesses_++ == 0) memory_.protect(PROT_READ | PROT_WRITE);
}

Memory::Access::~Access() {
  if (--memory_.accesses_ == 0) memory_.protect(PROT_NONE);
}

bool is_host_memory(CUdeviceptr address) {
  // A system call fails where a load would crash.
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{reinterpret_cast<void*>(address), 1};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
}

}  // namespace standin

using namespace standin;

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *total = machine().memory_bytes;
    *free = *total - std::min(*total, current_context().memory.used_bytes());
  });
}

CUresult cuMemAlloc(CUdeviceptr* start, size_t bytes) {
  return call([&] {
    forbid_during_captures("allocating");
    *start = current_context().memory.allocate(bytes);
  });
}

CUresult cuMemFree(CUdeviceptr start) {
  return call([&] {
    forbid_during_captures("freeing");
    finish_streams(current_context());
    if (start != 0) current_context().memory.free(start);
  });
}
