#pragma once

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

// Of each matrix of float32 or float64, by Gaussian elimination with partial pivoting.
inline Value determinant(Value x) {
  const Size side = x.extent(-2);
  const Shape batch = without_last(x.shape(), 2);
  x = assume_shape(x, joined(batch, {side, side}), "the rows and columns of a square matrix");
  if (side == 0) return x.builder().fill({x.dtype(), batch}, 1);

  const auto remains = [&](Value step) { return step < step.builder().fill_size({}, side); };
  const auto eliminate = [&](Builder& body, const Values& carried, const Values& /*captured*/) {
    const Value matrix = carried[0];
    const Value step = carried[2];
    const auto at_step = [&](Value of, int axis) { return slices_at(of, axis, reshape(step, {1})); };
    // The rows before the step are done with, and are never read again.
    const Value rows = body.iota({side, 1});
    const Value chosen =
        arg_reduce(ScalarOp::max, select(rows < step, -1, abs(at_step(matrix, -1))), -2, true);
    const Value pivot_row =
        gather(matrix, select_along_axis(matrix, -2, broadcast_to(chosen, joined(batch, {1, side}))));
    const Value pivot = at_step(pivot_row, -1);
    const Value swapped = select(equals(rows, chosen), at_step(matrix, -2), matrix);
    const Value factors = select(equals(pivot, 0), 0, at_step(swapped, -1) / pivot);
    const Value product = carried[1] * select(equals(chosen, step), pivot, -pivot);
    const Value next = step + 1;
    return Iteration{{swapped - factors * pivot_row, product, next}, remains(next)};
  };
  const Value first = x.builder().fill_size({}, 0);
  const Value one = x.builder().fill({x.dtype(), joined(batch, {1, 1})}, 1);
  return reshape(loop(remains(first), {x, one, first}, {}, eliminate)[1], batch);
}

}  // namespace wootz::ops
