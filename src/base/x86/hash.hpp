#pragma once

#include "base/hash.hpp"

// hash128() in wider vectors, for a CPU that has them. xxHash is built for one width in each source file.

namespace wootz {

Hash128 hash128_avx2(std::string_view data);
Hash128 hash128_avx512(std::string_view data);

}  // namespace wootz
