#include "compiler/plan/arena.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace wootz::plan {
namespace {

class SlotPool {
 public:
  // The smallest free slot that is large enough, or else the largest. Of equals, the last one freed, since it
  // is the likeliest to be in cache.
  size_t take(const ir::Size& bytes) {
    const int64_t needed = estimate(bytes);
    size_t slot = typical_bytes_.size();
    if (free_.empty()) {
      typical_bytes_.push_back(0);
    } else {
      auto found = free_.lower_bound(needed);
      found = std::prev(found == free_.end() ? found : free_.upper_bound(found->first));
      slot = found->second;
      free_.erase(found);
    }
    typical_bytes_[slot] = std::max(typical_bytes_[slot], needed);
    return slot;
  }

  void give_back(size_t slot) { free_.emplace(typical_bytes_[slot], slot); }

 private:
  std::vector<int64_t> typical_bytes_;
  std::multimap<int64_t, size_t> free_;
};

void add_tenant(std::vector<ir::Size>& sizes, const ir::Size& bytes) {
  if (std::ranges::any_of(sizes, [&](const ir::Size& size) { return always(less_equal(bytes, size)); }))
    return;
  std::erase_if(sizes, [&](const ir::Size& size) { return always(less_equal(size, bytes)); });
  sizes.push_back(bytes);
}

}  // namespace

Slots assign_slots(const std::vector<Lifetime>& lifetimes) {
  std::vector<size_t> by_start(lifetimes.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::vector<size_t> by_end = by_start;
  std::ranges::sort(by_start, {}, [&](size_t i) { return std::pair(lifetimes[i].first_step, i); });
  std::ranges::sort(by_end, {}, [&](size_t i) { return std::pair(lifetimes[i].last_step, i); });

  Slots slots{std::vector<size_t>(lifetimes.size()), {}};
  SlotPool pool;
  auto next_to_end = by_end.begin();
  for (const size_t i : by_start) {
    for (; lifetimes[*next_to_end].last_step < lifetimes[i].first_step; ++next_to_end) {
      pool.give_back(slots.slot_of[*next_to_end]);
    }
    const size_t slot = slots.slot_of[i] = pool.take(lifetimes[i].bytes);
    if (slot == slots.bytes.size()) slots.bytes.emplace_back();
    add_tenant(slots.bytes[slot], lifetimes[i].bytes);
  }
  return slots;
}

}  // namespace wootz::plan
