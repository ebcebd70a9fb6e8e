#pragma once

#include <functional>

#include "compiler/ir/size.hpp"

namespace wootz::pt2 {

// Integers up to this magnitude are floats, and a quotient of two never rounds across an integer.
inline constexpr int64_t largest_exact_integer = int64_t{1} << 52;

// Rewrites a float that is rounded to an integer as a division of integers, where the two always agree:
// ceil(n / 4) is (n + 3) // 4. The algebra of sizes sees through that. Any other size stays as it is.
// `is_small` says whether an integer stays within largest_exact_integer.
ir::Size as_integer_division(const ir::Size& size, const std::function<bool(const ir::Size&)>& is_small);

}  // namespace wootz::pt2
