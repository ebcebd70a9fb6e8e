#include "runtime/cuda/arena.hpp"

#include <algorithm>
#include <utility>

namespace wootz::runtime::cuda {

Arena::Arena(const runtime::Entry& entry, int64_t alignment)
    : alignment_(alignment), slots_(entry.buffers.size(), no_slot) {
  std::vector<uint32_t> by_offset(entry.sizes.size(), no_slot);
  uint32_t count = 0;
  for (size_t i = 0; i < entry.buffers.size(); ++i) {
    const auto [space, index] = entry.buffers[i];
    if (space == Buffer::Space::input || space == Buffer::Space::output) slots_[i] = count++;
    if (space != Buffer::Space::arena) continue;
    if (by_offset[index] == no_slot) by_offset[index] = count++;
    slots_[i] = by_offset[index];
  }
  offsets_.resize(count);
  tenants_.reserve(entry.buffers.size());
}

void Arena::admit(uint32_t buffer) {
  if (slots_[buffer] != no_slot) tenants_.push_back(buffer);
}

int64_t Arena::lay_out(std::span<const SizeId> buffer_bytes, std::span<const int64_t> sizes) {
  std::ranges::fill(offsets_, 0);
  for (const uint32_t buffer : tenants_) {
    int64_t& slot_bytes = offsets_[slots_[buffer]];
    slot_bytes = std::max(slot_bytes, sizes[buffer_bytes[buffer]]);
  }
  int64_t end = 0;
  for (int64_t& offset : offsets_) {
    const int64_t bytes =
        apply(SizeOp::add, std::exchange(offset, end), alignment_ - 1) / alignment_ * alignment_;
    end = apply(SizeOp::add, end, bytes);
  }
  return end;
}

}  // namespace wootz::runtime::cuda
