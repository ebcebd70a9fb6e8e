#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Norms of vectors and matrices, and distances. Results are widened, unless a function says otherwise.
namespace wootz::ops {
namespace detail {

inline Value sum_of_squares(Value x, int axis) { return reduce(ScalarOp::add, x * x, {axis}, true); }

// `is_lone` is a condition under which each norm is of one element. That is then its magnitude, with no power
// to overflow or vanish.
inline Value p_norm(Value x, double p, const std::vector<int>& axes, bool keep, const Size& is_lone) {
  const auto sum = [&](Value terms) { return reduce(ScalarOp::add, terms, axes, keep); };
  const auto power = [](Value base, double exponent) { return pow(base, like(base, exponent)); };
  if (p == 0) return sum(convert(convert(x, DType::boolean), x.dtype()));
  if (std::isinf(p)) return reduce(p > 0 ? ScalarOp::max : ScalarOp::min, abs(x), axes, keep);
  if (p == 1 || always(is_lone)) return sum(abs(x));
  const auto unless_lone = [&](Value usual, Value lone) {
    if (is_lone == 0) return usual;
    return select(size_as(x.builder(), is_lone, DType::boolean), lone, usual);
  };
  const Value total = sum(unless_lone(p == 2 ? x * x : power(abs(x), p), abs(x)));
  return unless_lone(p == 2 ? sqrt(total) : power(total, 1 / p), total);
}

// As the kernels of cdist and pdist have them. A row of no elements gives 0.
inline Value row_norms(Value x, double p) {
  const Value norms = p_norm(x, p, {-1}, false, 0);
  return std::isinf(p) ? clamp(norms, 0, HUGE_VAL) : norms;
}

}  // namespace detail

// An order of 0 counts the elements that are not zero, and an infinite one takes an extreme of the
// magnitudes.
inline Value vector_norm(Value x, double order, const std::vector<int>& axes, bool keep_axes) {
  Size count = 1;
  for (const int axis : axes) count = count * x.extent(axis);
  if (std::isinf(order)) x.builder().guard(less(0, count), "an axis to take an extreme over is not empty");
  return detail::p_norm(widen(x), order, axes, keep_axes, equal(count, 1));
}

// With an order of 1 or -1, the largest or smallest sum of magnitudes down a column. With an infinite one,
// the same along a row. Without one, the Frobenius norm.
inline Value matrix_norm(Value x, std::optional<double> order, int rows, int columns, bool keep_axes) {
  if (!order) return vector_norm(x, 2, {rows, columns}, keep_axes);
  require(std::abs(*order) == 1 || std::isinf(*order), "norms from singular values are not supported");
  const Value sums = vector_norm(x, 1, {std::isinf(*order) ? columns : rows}, true);
  const Value extreme = reduce(*order > 0 ? ScalarOp::max : ScalarOp::min, sums, {rows, columns}, keep_axes);
  return *order > 0 ? maximum(extreme, like(extreme, 0)) : extreme;  // 0 if there are none.
}

// Scales down each slice along an axis whose norm is above the limit. It keeps the dtype.
inline Value renorm(Value x, double order, int axis, double limit) {
  std::vector<int> others = all_axes(x.rank());
  std::erase(others, axis);
  const Value length = vector_norm(x, order, others, true);
  return x * convert(select(length > limit, limit / (length + 1e-7), 1), x.dtype());
}

// The p-norm of a - b + epsilon along the last axis.
inline Value pairwise_distance(Value a, Value b, double p, double epsilon) {
  return vector_norm(widen(a) - widen(b) + epsilon, p, {-1}, false);
}

// Between each row of [..., n, depth] and each of [..., m, depth], as [..., n, m].
inline Value all_distances(Value a, Value b, double p) {
  return detail::row_norms(unsqueeze(widen(a), -2) - unsqueeze(widen(b), -3), p);
}

// The same for p = 2. It trades accuracy near 0 for a matmul.
inline Value all_distances_by_matmul(Value a, Value b) {
  a = widen(a);
  const Value columns = transpose(widen(b), -2, -1);
  const Value squares =
      matmul(a, columns) * -2 + detail::sum_of_squares(a, -1) + detail::sum_of_squares(columns, -2);
  return sqrt(clamp(squares, 0, HUGE_VAL));
}

// Between the rows i < j, as a vector. The caller answers for `count`, the number of such pairs.
inline Value distances_within(Value x, double p, const Size& count) {
  x = widen(x);
  const auto integer = [&](const Size& size) { return x.builder().fill_size({}, size); };
  // Counted from the end, pair t lies in the row that has `later` rows after it, where
  // later * (later - 1) / 2 <= t.
  const Value from_end = integer(count - 1) - x.builder().iota({count});
  const Value later = convert((sqrt(convert(from_end, DType::f64) * 8 + 1) + 1) * 0.5, DType::i64);
  const auto rows_from_end = [&](Value index) { return slices_at(x, 0, integer(x.extent(0) - 1) - index); };
  return detail::row_norms(rows_from_end(later) - rows_from_end(from_end - later * (later + -1) / integer(2)),
                           p);
}

// In `dtype`, with each norm at least `epsilon`. Each operand is normalised in its own dtype, as in PyTorch.
inline Value cosine_similarity(Value a, Value b, int axis, double epsilon, DType dtype) {
  const std::vector<Value> both = broadcast_together({a, b});
  const auto unit = [&](Value x) {
    const Value norm = convert(vector_norm(x, 2, {axis}, true), x.dtype());
    return convert(x / clamp(norm, epsilon, HUGE_VAL), dtype);
  };
  return reduce(ScalarOp::add, unit(both[0]) * unit(both[1]), {axis}, false);
}

}  // namespace wootz::ops
