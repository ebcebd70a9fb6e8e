#pragma once

#include "compiler/ir/op.hpp"

namespace wootz::ir {

// `value` as a literal of `dtype`, rounded or wrapped as a conversion would.
Scalar make_scalar(DType dtype, double value);
Scalar make_integer_scalar(DType dtype, int64_t value);
// What a reduction by add, mul, min or max starts from.
Scalar identity_of(ScalarOp op, DType dtype);

}  // namespace wootz::ir
