#pragma once

#include "compiler/ops/formula.hpp"

// Logarithms of sums that are barely more than 1, as that of a softmax is when one class is nearly certain.
namespace wootz::ops {

// log(sum(terms)). The terms that are 1 are counted apart, so that the others are not rounded away beside
// them.
inline Value log_of_sum(Value terms, const std::vector<int>& axes, bool keep_axes) {
  const Value is_one = equals(terms, 1);
  const Value ones = reduce(ScalarOp::add, convert(is_one, terms.dtype()), axes, keep_axes);
  const Value rest = reduce(ScalarOp::add, select(is_one, 0, terms), axes, keep_axes);
  return select(ones > 0, log1p(rest + (ones - 1)), log(rest));
}

// Of float32 or float64. Unlike log_softmax(), which is PyTorch's, it has a small relative error near 0 too.
inline Value precise_log_softmax(Value x, int axis) {
  const Value shifted = x - reduce(ScalarOp::max, x, {axis}, true);
  return shifted - log_of_sum(exp(shifted), {axis}, true);
}

}  // namespace wootz::ops
