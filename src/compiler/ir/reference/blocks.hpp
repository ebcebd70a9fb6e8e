#pragma once

#include "compiler/ir/op.hpp"

// The primitives on weights in a BlockFormat. They throw Error for an index out of range.

namespace wootz::ir::reference {

// It accumulates in double.
Array block_matmul(const BlockMatmul& op, const std::vector<int64_t>& shape,
                   const std::vector<Array>& operands);
Array block_rows(const BlockRows& op, const std::vector<int64_t>& shape, const Array& panels,
                 const Array& indices);

}  // namespace wootz::ir::reference
