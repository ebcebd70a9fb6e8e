#include "driver/shared_memory.hpp"

#include <algorithm>

#include "driver/machine.hpp"
#include "driver/memory.hpp"

namespace standin {
namespace {

constexpr size_t margin_bytes = 1024;

SharedMemory* current = nullptr;

}  // namespace

SharedMemory::SharedMemory(const Grid& grid) : grid_(grid) {
  fill_with_garbage(standin_dynamic_shared, grid.dynamic_shared_bytes + margin_bytes);
  current = this;
}

SharedMemory::~SharedMemory() { current = nullptr; }

void SharedMemory::declare(void* variable, size_t bytes) {
  if (std::ranges::find(variables_, variable) != variables_.end()) return;
  variables_.push_back(variable);
  fill_with_garbage(variable, bytes);
  static_bytes_ += bytes;
  if (static_bytes_ <= grid_.max_static_shared_bytes) return;
  fault(CUDA_ERROR_LAUNCH_FAILED, fmt::format("{} bytes of static shared memory exceed the {} that are left",
                                              static_bytes_, grid_.max_static_shared_bytes));
}

void SharedMemory::check_margin() const {
  require(is_garbage(standin_dynamic_shared + grid_.dynamic_shared_bytes, margin_bytes),
          CUDA_ERROR_ILLEGAL_ADDRESS, "a write past the {} bytes of dynamic shared memory",
          grid_.dynamic_shared_bytes);
}

}  // namespace standin

using namespace standin;

alignas(1024) unsigned char standin_dynamic_shared[most_shared_bytes + margin_bytes];

void standin_declare_shared(const volatile void* variable, unsigned long bytes) {
  // A variable outside any function is declared when its module loads, and goes unchecked.
  if (current != nullptr) current->declare(const_cast<void*>(variable), bytes);
}
