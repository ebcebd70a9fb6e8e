#pragma once

#include <cstdint>

#include "base/tensor_view.hpp"

namespace wootz::trace {

// How much of a tensor a fingerprint reads.
struct Coverage {
  size_t exact_bytes = 0;  // All of a tensor that is no larger,
  size_t samples = 0;      // and otherwise this many places, spread from its first element to its last.
};

// A hash of elements on the CPU, for noticing that they have changed. It means nothing for another layout.
uint64_t fingerprint(const TensorView& view, Coverage coverage);
// The same for dense memory, and quicker to start.
uint64_t fingerprint(std::span<const std::byte> memory, Coverage coverage);

}  // namespace wootz::trace
