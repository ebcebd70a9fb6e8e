#pragma once

#include <span>

#include "runtime/cuda/program.hpp"

namespace wootz::runtime::cuda {

// A slot for each input and output, and one for the temporaries at each offset. The rest have no_slot.
std::vector<uint32_t> slots_of(std::span<const Buffer> buffers);

// Where one device keeps the temporaries that it touches, and its copies of the caller's tensors.
// Temporaries share slots as the compiler planned, but a slot is only as large as this device's own tenants.
class Arena {
 public:
  Arena(std::vector<uint32_t> slots, int64_t alignment);

  void clear() { tenants_.clear(); }
  // Does nothing for a buffer without a slot.
  void admit(uint32_t buffer);

  // Gives the size in bytes.
  int64_t lay_out(std::span<const SizeId> buffer_bytes, std::span<const int64_t> sizes);
  int64_t offset(uint32_t buffer) const { return slots_[buffer] == no_slot ? 0 : offsets_[slots_[buffer]]; }

 private:
  int64_t alignment_;
  std::vector<uint32_t> slots_;  // For each buffer.
  std::vector<uint32_t> tenants_;
  std::vector<int64_t> offsets_;  // For each slot.
};

}  // namespace wootz::runtime::cuda
