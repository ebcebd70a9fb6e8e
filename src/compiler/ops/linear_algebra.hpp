#pragma once

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/einsum.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Products beyond matmul and linear. Where a step is in the operands' own dtype, 16-bit floats round there,
// as they do in PyTorch.
namespace wootz::ops {

// Over the last axes. An operand of rank 0 scales the other.
inline Value inner_product(Value a, Value b) {
  return a.rank() == 0 || b.rank() == 0 ? a * b : tensordot(a, b, {a.rank() - 1}, {b.rank() - 1});
}

inline Value outer_product(Value a, Value b) { return unsqueeze(a, 1) * b; }

// Along one axis of the broadcast operands. The products are rounded, unless both are plain vectors.
inline Value vector_dot(Value a, Value b, int axis) {
  Value products = widen(a) * widen(b);
  if (a.rank() != 1 || b.rank() != 1) products = convert(products, a.dtype());
  return convert(products.rank() == 0 ? products : reduce(ScalarOp::add, products, {axis}, false), a.dtype());
}

// Of vectors of 3 elements along an axis of the broadcast operands.
inline Value cross_product(Value a, Value b, int axis) {
  const std::vector<Value> both = broadcast_together({a, b});
  a.builder().guard_equal(both[0].extent(axis), 3, "the length of a cross product's vectors and 3");
  const auto term = [&](int i, int j) {
    return slice(both[0], axis, i % 3, 1) * slice(both[1], axis, j % 3, 1);
  };
  const auto component = [&](int i) { return term(i + 1, i + 2) - term(i + 2, i + 1); };
  return concat({component(0), component(1), component(2)}, axis);
}

// An outer product whose axes alternate between the operands, and then merge in pairs.
inline Value kronecker_product(Value a, Value b) {
  while (a.rank() < b.rank()) a = unsqueeze(a, 0);
  while (b.rank() < a.rank()) b = unsqueeze(b, 0);
  Shape merged = a.shape();
  for (int axis = a.rank() - 1; axis >= 0; --axis) {
    merged[axis] = merged[axis] * b.extent(axis);
    a = unsqueeze(a, axis + 1);
    b = unsqueeze(b, axis);
  }
  return reshape(a * b, merged);
}

// a^T weight[o] b + bias[o], for each o.
inline Value bilinear(Value a, Value b, Value weight, OptionalValue bias) {
  const Value left = einsum("...i,oij->...oj", {a, weight});
  const Value sums = einsum("...oj,...j->...o", {left, b});
  return bias ? sums + convert(*bias, sums.dtype()) : sums;
}

// Adds the slices of `terms` along its first axis to `start`, and rounds to `dtype` after each.
inline Value sum_rounding_each(Value start, Value terms, DType dtype) {
  const auto remains = [&](Value done) { return done < done.builder().fill_size({}, terms.extent(0)); };
  const auto add_next = [&](Builder& /*body*/, const Values& carried, const Values& seen) {
    const Value sum = carried[1] + slices_at(seen[0], 0, carried[0]);
    const Value done = carried[0] + 1;
    return Iteration{{done, widen(convert(sum, dtype))}, remains(done)};
  };
  const Value none = start.builder().fill_size({}, 0);
  return convert(loop(remains(none), {none, start}, {terms}, add_next)[1], dtype);
}

// The product at the heart of a mixture of experts. Each matrix of [experts, depth, columns] multiplies its
// own stretch of rows, which stops where `ends` says. The stretches' lengths are measured, so an expert that
// no row chose is not read. Rows after the last give zeros.
inline Value grouped_matmul(Value rows, Value matrices, Value ends, DType dtype) {
  require(rows.rank() == 2 && matrices.rank() == 3 && matrices.extent(0).is_static(),
          "it is supported only for rows, a fixed number of matrices, and offsets");
  ends =
      assume_shape(convert(ends, DType::i64), {matrices.extent(0)}, "the numbers of offsets and of matrices");
  Builder& builder = rows.builder();
  Value result = builder.fill({dtype, {rows.extent(0), matrices.extent(2)}}, 0);
  Value start = builder.fill({DType::i64, {}}, 0);
  for (int64_t expert = 0; expert < matrices.extent(0).value(); ++expert) {
    const Value end = pick(ends, 0, expert);
    const Size count = measure(end - start, {0, rows.extent(0).range().max});
    const Value positions = start + builder.iota({count});
    const Value chosen = slices_at(rows, 0, positions);
    const Value product = matmul(widen(chosen), widen(pick(matrices, 0, expert)));
    result = scatter(result, select_by_index(result, 0, {positions}, false), convert(product, dtype), false);
    start = end;
  }
  return result;
}

}  // namespace wootz::ops
