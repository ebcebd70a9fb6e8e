#pragma once

#include "wootz/tensor.hpp"

// A number reaches a kernel as a tensor of rank 0, so that its value is no part of the signature.

namespace wootz::trace {

// The number in `dtype`. Throws Error if that would lose its fraction, or if an integer does not fit.
Tensor number_as(const Operand& number, DType dtype);

// How an operation takes a number that its tensor's dtype cannot hold exactly.
struct NumberRule {
  // PyTorch rounds it to a 16-bit float first, except to multiply or divide.
  bool rounds = true;
  // An integer may wrap where the result, which wraps too, is the same as with the whole number.
  bool wraps = false;
};
// As number_as(), in the dtype that arithmetic on `dtype` is done in.
Tensor number_for_arithmetic(const Operand& number, DType dtype, NumberRule rule);

// Throws Error for a finite number that would fill a tensor of floats with infinity.
void check_no_overflow(const Operand& number, DType dtype);
// A bound of a clamp may lie beyond `dtype` on the side where it then changes nothing.
Operand as_bound(const Operand& limit, DType dtype, bool is_lower);
// A tensor, which must have the dtype of `beside`, or a number in that dtype.
Tensor tensor_beside(const Operand& operand, const Tensor& beside);

}  // namespace wootz::trace
