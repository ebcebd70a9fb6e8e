#pragma once

#include "base/hash.hpp"

namespace wootz {

// hash128(), for an x86-64 CPU that has AVX2. That keeps up with memory, so AVX-512 is no faster.
Hash128 hash128_avx2(std::string_view data);

}  // namespace wootz
