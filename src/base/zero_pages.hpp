#pragma once

#include "base/bytes.hpp"

namespace wootz {

// Read-only zeros that take no memory, however many they are. Throws Error when no addresses are left.
Bytes zero_pages(size_t size);
// It knows those of zero_pages() without reading them.
bool is_zero(const Bytes& bytes);

}  // namespace wootz
