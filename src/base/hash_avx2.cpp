// xxHash is built for one instruction set in each source file.

#ifdef __x86_64__

#include <immintrin.h>

#include <cassert>
#include <cstdlib>
#include <cstring>

#include "base/hash_avx2.hpp"

// Only what follows is built for AVX2, and none of it is shared with another file.
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define XXH_VECTOR XXH_AVX2
#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef __clang__
#pragma clang attribute pop
#endif

wootz::Hash128 wootz::hash128_avx2(std::string_view data) {
  const XXH128_hash_t hash = XXH3_128bits(data.data(), data.size());
  return {hash.high64, hash.low64};
}

#endif
