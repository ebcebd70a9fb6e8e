#pragma once

#include "base/array.hpp"
#include "compiler/ir/size.hpp"

namespace wootz::ir {

// What a primitive's evaluate() is given: one node, in one call. It must not write to an operand, may share
// an operand's memory, and throws Error for a failed check.
struct Evaluation {
  const std::vector<Array>& operands;
  const std::vector<Binding>& bindings;
  DType dtype;  // This and the shape are the result's.
  std::vector<int64_t> shape;

  int64_t size(const Size& size) const { return evaluate(size, bindings); }
  std::vector<int64_t> sizes(const Sizes& sizes) const { return evaluate(sizes, bindings); }
  Array allocate_result() const { return Array::allocate(dtype, shape); }
};

}  // namespace wootz::ir
