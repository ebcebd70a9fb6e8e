#pragma once

#include "compiler/ir/op.hpp"

// The primitives that apply a ScalarOp.

namespace wootz::ir::reference {

// A tensor of one element.
Array literal(DType dtype, Scalar value);
Array pointwise(ScalarOp op, DType dtype, const std::vector<Array>& operands);
// Both accumulate floats in double.
Array reduce(ScalarOp op, const Array& source, int axes);
// A Matmul in float64 or in integers.
Array multiply(const Array& a, const Array& b, const std::vector<int64_t>& shape, bool packed);
Array scan(ScalarOp op, const Array& source);

// target[to] = op(target[to], source[from])
void combine_element(ScalarOp op, const Array& target, int64_t to, const Array& source, int64_t from);

}  // namespace wootz::ir::reference
