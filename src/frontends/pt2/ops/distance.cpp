#include "frontends/pt2/ops/distance.hpp"

#include <cmath>

#include "compiler/ops/activation.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/operand.hpp"
#include "frontends/pt2/ops/rows.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

Value sum_of_squares(Value x, int axis) { return ops::reduce(Op::add, x * x, {axis}, true); }

// `is_lone` is a condition under which each norm is of one element. That is then its magnitude, with no power
// to overflow or vanish.
Value p_norm(Value x, double p, const std::vector<int>& axes, bool keep, const Size& is_lone) {
  const auto sum = [&](Value terms) { return ops::reduce(Op::add, terms, axes, keep); };
  const auto power = [](Value base, double exponent) { return pow(base, ops::like(base, exponent)); };
  if (p == 0) return sum(ops::convert(ops::convert(x, DType::boolean), x.dtype()));
  if (std::isinf(p)) return ops::reduce(p > 0 ? Op::max : Op::min, abs(x), axes, keep);
  if (p == 1 || ir::always(is_lone)) return sum(abs(x));
  const auto unless_lone = [&](Value usual, Value lone) {
    if (is_lone == 0) return usual;
    return select(ops::convert(x.builder().fill_size({}, is_lone), DType::boolean), lone, usual);
  };
  const Value total = sum(unless_lone(p == 2 ? x * x : power(abs(x), p), abs(x)));
  return unless_lone(p == 2 ? sqrt(total) : power(total, 1 / p), total);
}

// As the kernels of cdist and pdist have them. A row of no elements gives 0.
Value row_norms(Value x, double p) {
  const Value norms = p_norm(x, p, {-1}, false, 0);
  return std::isinf(p) ? ops::clamp(norms, 0, HUGE_VAL) : norms;
}

// Like PyTorch, this trades accuracy near 0 for a matmul if there are many points.
Results all_distances(AtenCall& c, double p, bool always_multiplies) {
  constexpr int64_t few_points = 25;
  const Value a = ops::widen(c.value("x1"));
  const Value b = ops::widen(c.value("x2"));
  const bool are_many = ir::always(ir::less(few_points, ir::max(a.extent(-2), b.extent(-2))));
  const bool multiplies = always_multiplies || (c.integer("compute_mode", 0) == 0 && are_many);
  if (p != 2 || !multiplies)
    return ops::convert(row_norms(ops::unsqueeze(a, -2) - ops::unsqueeze(b, -3), p), c.dtype());
  const Value columns = ops::transpose(b, -2, -1);
  const Value squares = ops::matmul(a, columns) * -2 + sum_of_squares(a, -1) + sum_of_squares(columns, -2);
  return ops::convert(sqrt(ops::clamp(squares, 0, HUGE_VAL)), c.dtype());
}

// Between the rows i < j. Counted from the end, pair t lies in the row that has `later` rows after it, where
// later * (later - 1) / 2 <= t.
Results distances_within(AtenCall& c) {
  const Value x = ops::widen(c.value("self"));
  const auto integer = [&](const Size& size) { return c.builder().fill_size({}, size); };
  const Size count = c.type().shape.at(0);
  const Value from_end = integer(count - 1) - c.builder().iota({count});
  const Value later = ops::convert((sqrt(ops::convert(from_end, DType::f64) * 8 + 1) + 1) * 0.5, DType::i64);
  const auto rows_from_end = [&](Value index) {
    return ops::slices_at(x, 0, integer(x.extent(0) - 1) - index);
  };
  const Value differences =
      rows_from_end(later) - rows_from_end(from_end - later * (later + -1) / integer(2));
  return ops::convert(row_norms(differences, c.real("p", 2)), c.dtype());
}

Value vectors(AtenCall& c, AtenCall::Name name) { return with_an_axis(operand(c, name)); }

Value finished(AtenCall& c, Value x) { return ops::reshape(ops::convert(x, c.dtype()), c.type().shape); }

// In 16 bits, PyTorch rounds each step of this.
Results cosine_similarity(AtenCall& c) {
  const auto in_own_dtype = [&](AtenCall::Name name) {
    const DType dtype = c.tensor(name).dtype();
    return ops::convert(vectors(c, name), is_float(dtype) ? dtype : c.dtype());
  };
  const std::vector<Value> both = ops::broadcast_together({in_own_dtype("x1"), in_own_dtype("x2")});
  const int axis = c.axis("dim", both[0].rank(), 1);
  const auto unit = [&](Value x) {
    const Value norm = ops::convert(vector_norm(x, 2, {axis}, true), x.dtype());
    return ops::convert(x / ops::clamp(norm, c.real("eps", 1e-8), HUGE_VAL), c.dtype());
  };
  return finished(c, ops::reduce(Op::add, unit(both[0]) * unit(both[1]), {axis}, false));
}

constexpr Lowering distance_table[] = {
    {"cdist _cdist_forward",
     [](AtenCall& c) { return all_distances(c, c.real("p", 2), c.integer("compute_mode", 0) == 1); }},
    {"_euclidean_dist", [](AtenCall& c) { return all_distances(c, 2, true); }},
    {"pdist _pdist_forward", distances_within},
    {"pairwise_distance",
     [](AtenCall& c) {
       c.ignore({"keepdim"});
       return finished(
           c, pairwise_distance(vectors(c, "x1"), vectors(c, "x2"), c.real("p", 2), c.real("eps", 1e-6)));
     }},
    {"cosine_similarity", cosine_similarity},
};

}  // namespace

Value vector_norm(Value x, double order, const std::vector<int>& axes, bool keep_axes) {
  Size count = 1;
  for (const int axis : axes) count = count * x.extent(axis);
  if (std::isinf(order))
    x.builder().guard(ir::less(0, count), "an axis to take an extreme over is not empty");
  return p_norm(ops::widen(x), order, axes, keep_axes, ir::equal(count, 1));
}

Value pairwise_distance(Value a, Value b, double p, double epsilon) {
  return vector_norm(ops::widen(a) - ops::widen(b) + epsilon, p, {-1}, false);
}

std::span<const Lowering> distance_lowerings() { return distance_table; }

}  // namespace wootz::pt2
