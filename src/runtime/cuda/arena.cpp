#include "runtime/cuda/arena.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace wootz::runtime::cuda {

std::vector<uint32_t> slots_of(std::span<const Buffer> buffers) {
  std::vector<uint32_t> slots(buffers.size(), no_slot);
  std::map<SizeId, uint32_t> by_offset;
  for (uint32_t i = 0; i < buffers.size(); ++i) {
    const auto [space, index] = buffers[i];
    if (space == Buffer::Space::input || space == Buffer::Space::output) slots[i] = i;
    if (space == Buffer::Space::arena) slots[i] = by_offset.try_emplace(index, i).first->second;
  }
  return slots;
}

Arena::Arena(std::vector<uint32_t> slots, int64_t alignment)
    : alignment_(alignment), slots_(std::move(slots)) {
  for (const uint32_t slot : slots_) {
    if (slot != no_slot && slot >= offsets_.size()) offsets_.resize(slot + 1);
  }
  tenants_.reserve(slots_.size());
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
