#pragma once

#include <cstdint>

namespace wootz {

// The arithmetic of sizes, shared by the compiler's algebra and the runtime's size table. Division and
// remainder round down, as in Python; comparisons give 0 or 1. Packages store these numbers.
enum class SizeOp : uint8_t { add, multiply, floor_divide, remainder, min, max, equal, less };

// Throws Error on overflow and on division by zero.
int64_t apply(SizeOp op, int64_t a, int64_t b);

}  // namespace wootz
