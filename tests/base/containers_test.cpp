// Each container does what the standard one does, over seeded random operations.

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <random>
#include <set>

#include "base/block_vector.hpp"
#include "base/hash.hpp"
#include "base/salted_hash.hpp"
#include "base/small_vector.hpp"
#include "base/text_map.hpp"

namespace wootz {
namespace {

using testing::ElementsAreArray;

// Its count of owners shows an element that is lost or destroyed twice.
using Owned = std::shared_ptr<int>;

template <class List>
void change_list(List& list, std::mt19937 random, const std::vector<Owned>& items) {
  const auto up_to = [&](size_t most) { return static_cast<ptrdiff_t>(random() % (most + 1)); };
  const Owned& item = items[up_to(items.size() - 1)];
  const ptrdiff_t place = up_to(list.size());
  const ptrdiff_t count = up_to(5);
  switch (up_to(9)) {
    case 0: list.push_back(list.empty() ? item : list.front()); break;
    case 1: list.insert(list.begin() + place, list.empty() ? item : list.back()); break;
    case 2: list.insert(list.begin() + place, items.begin(), items.begin() + count); break;
    case 3: list.insert(list.begin() + place, count, item); break;
    case 4: list.erase(list.begin() + up_to(place), list.begin() + place); break;
    case 5: list.resize(count, item); break;
    case 6: list = List(list.begin(), list.begin() + place); break;
    case 7: list = List(list); break;
    case 8: list = std::exchange(list, {item}); break;
    default: list.assign(count, item);
  }
}

TEST(SmallVector, DoesWhatAVectorDoes) {
  std::vector<Owned> items;
  for (int i = 0; i < 8; ++i) items.push_back(std::make_shared<int>(i));
  SmallVector<Owned, 4> ours;
  std::vector<Owned> standard;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    const SmallVector<Owned, 4> before = ours;
    const std::vector<Owned> standard_before = standard;
    change_list(ours, std::mt19937(seed), items);
    change_list(standard, std::mt19937(seed), items);
    ASSERT_THAT(ours, ElementsAreArray(standard)) << seed;
    ASSERT_EQ(ours == before, standard == standard_before) << seed;
  }
  ours.clear();
  standard.clear();
  for (const Owned& item : items) EXPECT_EQ(item.use_count(), 1);
}

TEST(SmallVector, RefusesALengthThatItCannotCount) {
  EXPECT_THROW((SmallVector<char, 4>(size_t{1} << 32)), std::length_error);
}

TEST(BlockVector, GrowsInPlaceAndTruncatesAnywhere) {
  BlockVector<int> list;
  const int* first = &list.push_back(0);
  for (int i = 1; i < 1000; ++i) list.push_back(i);
  EXPECT_EQ(first, &list[0]);
  for (const int count : {1000, 769, 768, 767, 256, 1, 0}) {
    BlockVector<int> copy = list;
    copy.truncate(count);
    copy.shrink_to_fit();
    ASSERT_EQ(copy.size(), count);
    for (int i = count; i < 1000; ++i) copy.push_back(i);
    EXPECT_TRUE(std::ranges::equal(copy, list)) << count;
    EXPECT_EQ(copy[999], 999);
  }
}

TEST(TextMap, DoesWhatAMapDoesAndKeepsTheOrderOfInsertion) {
  std::mt19937 random(0);
  TextMap<int> ours;
  std::map<std::string, int> standard;
  std::vector<std::string> order;
  EXPECT_FALSE(ours.contains(""));
  const int* first = &ours.emplace("", -1).first->second;
  standard[order.emplace_back()] = -1;
  for (int i = 0; i < 5000; ++i) {
    const std::string key = "layers." + std::to_string(random() % 2000);
    ASSERT_EQ(ours.contains(key), standard.contains(key));
    if (!standard.contains(key)) order.push_back(key);
    if (random() % 2 == 0) {
      ASSERT_EQ(ours.emplace(key, i).second, standard.emplace(key, i).second);
    } else {
      ours.insert_or_assign(key, i);
      standard.insert_or_assign(key, i);
    }
    ASSERT_EQ(ours.at(key), standard.at(key));
  }
  EXPECT_TRUE(std::ranges::equal(ours, order, {}, &std::pair<std::string, int>::first));
  EXPECT_EQ(first, &ours.find("")->second);
  EXPECT_THROW(ours.at("absent"), std::out_of_range);
}

// A file's author can choose names like these, which would all probe one run of a table's slots.
TEST(SaltedHash, SpreadsNamesThatAFixedHashCrowds) {
  constexpr size_t slots = 256;
  const std::function<uint64_t(std::string_view)> fixed_hashes[] = {
      std::hash<std::string_view>(), [](std::string_view name) { return hash128(name).low; },
      [](std::string_view name) { return hash128(name).low >> 32; }};
  for (const auto& fixed_hash : fixed_hashes) {
    std::set<size_t> used;
    for (size_t i = 0; i < slots * slots; ++i) {
      const std::string name = std::to_string(i);
      if (fixed_hash(name) % slots == 0) used.insert(salted_hash(name) % slots);
    }
    EXPECT_GT(used.size(), slots / 4);
  }
}

}  // namespace
}  // namespace wootz
