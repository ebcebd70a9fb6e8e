#pragma once

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

// Reductions beyond those of math.hpp. An empty list of axes reduces nothing.
namespace wootz::ops {

// The min or max, of axes that must not be empty.
inline Value extreme(ScalarOp op, Value x, const std::vector<int>& axes, bool keep_axes) {
  for (const int axis : axes)
    x.builder().guard(less(0, x.extent(axis)), "an axis to take an extreme over is not empty");
  return reduce(op, x, axes, keep_axes);
}

// log(sum(exp(x))), without overflow. Each step rounds to the dtype of `x`, as in PyTorch.
inline Value log_sum_exp(Value x, const std::vector<int>& axes, bool keep_axes) {
  const Value peak = reduce(ScalarOp::max, x, axes, true);
  const Value shift = select(is_infinite(peak), 0, peak);
  const Value sum = reduce(ScalarOp::add, exp(x - shift), axes, keep_axes);
  return log(sum) + reshape(shift, sum.shape());
}

// As int64.
inline Value count_nonzero(Value x, const std::vector<int>& axes, bool keep_axes) {
  return reduce(ScalarOp::add, convert(convert(x, DType::boolean), DType::i64), axes, keep_axes);
}

// These two leave out NaN, and give `dtype`.
inline Value sum_of_numbers(Value x, const std::vector<int>& axes, bool keep_axes, DType dtype) {
  return reduce(ScalarOp::add, convert(select(is_nan(x), 0, x), dtype), axes, keep_axes);
}

inline Value mean_of_numbers(Value x, const std::vector<int>& axes, bool keep_axes, DType dtype) {
  const Value count = count_nonzero(~is_nan(x), axes, keep_axes);
  return sum_of_numbers(x, axes, keep_axes, dtype) / convert(count, dtype);
}

}  // namespace wootz::ops
