#pragma once

#include <span>

#include "runtime/program.hpp"

namespace wootz::runtime::cuda {

// Where one device keeps the temporaries that it touches, and its copies of the caller's tensors.
// Temporaries share slots as the compiler planned, but a slot is only as large as this device's own tenants.
class Arena {
 public:
  Arena(const runtime::Entry& entry, int64_t alignment);

  void clear() { tenants_.clear(); }
  // Does nothing for a weight or a state.
  void admit(uint32_t buffer);

  // Gives the size in bytes.
  int64_t lay_out(std::span<const SizeId> buffer_bytes, std::span<const int64_t> sizes);
  int64_t offset(uint32_t buffer) const { return offsets_[slots_[buffer]]; }

 private:
  static constexpr uint32_t no_slot = UINT32_MAX;

  int64_t alignment_;
  std::vector<uint32_t> slots_;  // For each buffer.
  std::vector<uint32_t> tenants_;
  std::vector<int64_t> offsets_;  // For each slot.
};

}  // namespace wootz::runtime::cuda
