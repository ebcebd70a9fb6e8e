#pragma once

#include "base/bytes.hpp"

// Memory in mappings of its own. Both throw Error when out of memory.

namespace wootz {

// As Bytes::allocate(), but a large block goes back to the system when it is freed. The C library may keep
// it, and for the thread that allocated it alone.
Bytes allocate_own_pages(size_t size);

// Addresses that nothing else has, and that cannot be read. The size is not 0.
Bytes reserve_addresses(size_t size);

}  // namespace wootz
