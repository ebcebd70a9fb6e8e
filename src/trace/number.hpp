#pragma once

#include "wootz/tensor.hpp"

// A number reaches a kernel as a tensor of rank 0, so that its value is no part of the signature.

namespace wootz::trace {

// The number in `dtype`. Throws Error if that would lose its fraction, or if an integer does not fit.
Tensor number_as(const Operand& number, DType dtype);
// The same in the dtype that arithmetic on `dtype` is done in.
Tensor number_for_arithmetic(const Operand& number, DType dtype, bool rounds_first);
// A tensor, which must have the dtype of `beside`, or a number in that dtype.
Tensor tensor_beside(const Operand& operand, const Tensor& beside);

}  // namespace wootz::trace
