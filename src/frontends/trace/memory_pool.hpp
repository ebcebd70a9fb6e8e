#pragma once

#include "base/bytes.hpp"

// Keeps large blocks that tensors have let go of. Touching fresh pages takes longer than a fused kernel does.

namespace wootz::trace {

// At least `size` bytes, not initialised.
Bytes take_memory(size_t size);
void give_back(Bytes block) noexcept;
void free_kept_memory();

}  // namespace wootz::trace
