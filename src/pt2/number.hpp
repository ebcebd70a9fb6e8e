#pragma once

#include "ir/size.hpp"

namespace wootz::pt2 {

// A Python int, bool or float that depends only on sizes. A float is held as the fraction that it rounds, so
// that `int(n / 2)` and `n / 3 > 1.5` are integer arithmetic. What would depend on the rounding is refused.
struct Number {
  ir::Size numerator;
  ir::Size denominator = 1;  // Never negative.

  // Throws Error for a fraction.
  const ir::Size& integer() const;
};

// "12", "-0.5"
Number parse_number(std::string_view text);

// Applies a function by any of its names: Python's operator ("//"), its function in a graph
// ("_operator.floordiv") or sympy's class ("FloorDiv"). Throws Error if it is not one of them.
Number apply_function(std::string_view name, const std::vector<Number>& arguments);

}  // namespace wootz::pt2
