#pragma once

#include "frontends/pt2/call.hpp"

// A number that an operator takes as an operand, as in x + 300, wraps or rounds into the tensor's dtype like
// AtenCall::value_as(). One that PyTorch declares as a Scalar, such as a fill value or `alpha`, must fit
// instead. These functions read the second kind. A literal that does not fit is refused, and any other number
// is checked by each call.

namespace wootz::pt2 {

// A number, or a tensor of rank 0, in `dtype`. As in PyTorch, uint8 takes down to -255, which wraps.
ops::Value scalar(AtenCall& c, AtenCall::Name name, DType dtype);
// The same for the `alpha` of a subtraction, of which it is the negation that must fit.
ops::Value subtracted_scalar(AtenCall& c, AtenCall::Name name, DType dtype);
// As torch.scalar_tensor, where a 16-bit float overflows to infinity.
ops::Value scalar_tensor(AtenCall& c, AtenCall::Name name, DType dtype);
// What fills a tensor of this type. A single element is filled as by scalar_tensor().
ops::Value fill_value(AtenCall& c, AtenCall::Name name, const ir::Type& type);

// A bound of a clamp. It may lie beyond an integer dtype on the side where it then changes nothing.
enum class Bound : uint8_t { lower, upper };
ops::Value bound(AtenCall& c, AtenCall::Name name, DType dtype, Bound side);

// A literal, as it was given.
double real_within(AtenCall& c, AtenCall::Name name, DType dtype, double fallback);

}  // namespace wootz::pt2
