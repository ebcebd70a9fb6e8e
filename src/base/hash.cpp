#include "base/hash.hpp"

#include <fmt/core.h>

#include "base/hash_avx2.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace wootz {

Hash128 hash128(std::string_view data) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return hash128_avx2(data);
#endif
  const XXH128_hash_t hash = XXH3_128bits(data.data(), data.size());
  return {hash.high64, hash.low64};
}

std::string to_string(const Hash128& hash) { return fmt::format("{:016x}{:016x}", hash.high, hash.low); }

}  // namespace wootz
