#include "base/hash.hpp"

#include <gtest/gtest.h>

#include <random>

#define XXH_VECTOR XXH_SCALAR
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace wootz {
namespace {

TEST(Hash, IsTheSameInVectorsAsWithout) {
  std::mt19937 random(1);
  std::string bytes(5000, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (size_t size = 0; size < bytes.size(); size += 47) {
    const std::string_view data = std::string_view(bytes).substr(size % 7, size);
    const XXH128_hash_t scalar = XXH3_128bits(data.data(), data.size());
    const Hash128 expected = {scalar.high64, scalar.low64};
    ASSERT_EQ(hash128(data), expected) << size;
  }
}

}  // namespace
}  // namespace wootz
