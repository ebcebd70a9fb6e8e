#include "compiler/plan/arena.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace wootz::plan {
namespace {

const ir::Size n = ir::Size::symbol("n", {1, 1000});

TEST(Arena, AChainNeedsTwoSlots) {
  std::vector<Lifetime> chain;
  for (size_t step = 0; step < 100; ++step) chain.push_back({n * 64, step, step + 1});
  EXPECT_EQ(assign_slots(chain).bytes, (std::vector<std::vector<ir::Size>>{{n * 64}, {n * 64}}));
}

TEST(Arena, SlotsHoldTheirTenantsAndNeverTwoAtOnce) {
  std::mt19937 random(1);
  std::vector<Lifetime> lifetimes;
  for (int i = 0; i < 300; ++i) {
    const size_t first = random() % 100;
    const ir::Size scales[] = {1, n, n * n};
    const ir::Size scale = scales[random() % 3];
    lifetimes.push_back({scale * static_cast<int64_t>(random() % 1000), first, first + random() % 8});
  }
  const Slots slots = assign_slots(lifetimes);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    for (const int64_t size : {1, 30, 1000}) {
      const auto value = [&](const ir::Size& bytes) { return evaluate(bytes, {{"n", size}}); };
      EXPECT_GE(value(std::ranges::max(slots.bytes[slots.slot_of[i]], {}, value)), value(lifetimes[i].bytes));
    }
    for (size_t j = 0; j < i; ++j) {
      const bool apart = lifetimes[i].last_step < lifetimes[j].first_step ||
                         lifetimes[j].last_step < lifetimes[i].first_step;
      EXPECT_TRUE(apart || slots.slot_of[i] != slots.slot_of[j]) << i << " and " << j;
    }
  }
}

}  // namespace
}  // namespace wootz::plan
