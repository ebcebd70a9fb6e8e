#pragma once

#include "compiler/ir/size.hpp"

// Python's numbers, over sizes. Floats are IEEE doubles that round after each operation, so int(n * 0.7) is
// what Python gets for every n.

namespace wootz::ir {

// An int, a bool or a float that depends only on sizes.
struct Number {
  Size size;  // Of a float, its ordinal.
  bool is_float = false;

  // An infinity becomes the largest float. Throws Error for NaN.
  static Number of(double value);

  // Throws Error for a float.
  const Size& integer() const;
};

// "12", "-0.5", "1e-07". Throws Error for anything else.
Number parse_number(std::string_view text);

// For `add` to `power`, Python's operator: if either operand is a float, both are. A later operation is
// Python's function of that name, and `true_divide` is `/`.
Number apply(SizeOp op, const Number& a, const Number& b = {});
Number operator-(const Number& x);

// Whether a size that is not static is the ordinal of a float.
bool is_float(const Size& size);
// Holds every result of an operation that involves floats.
Range float_range(SizeOp op, Range a, Range b);

}  // namespace wootz::ir
