#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wootz {

struct Hash128 {
  uint64_t high = 0;
  uint64_t low = 0;
  bool operator==(const Hash128&) const = default;
};

// XXH3. The same on every machine, so it may be stored.
Hash128 hash128(std::string_view data);
// 32 hexadecimal digits.
std::string to_string(const Hash128& hash);

// For in-memory tables only.
constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  return ((seed << 5 | seed >> 59) ^ value) * 0x9e3779b97f4a7c15;
}

}  // namespace wootz
