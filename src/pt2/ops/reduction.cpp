#include <cmath>
#include <numeric>

#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"

namespace wootz::pt2 {
namespace {

using ir::pointwise;
using ir::Value;
using Op = ir::ScalarOp;

// No axes named means all of them.
std::vector<int> reduced_axes(Call& c) {
  const int rank = c.tensor("self").rank();
  std::vector<int> axes = c.axes("dim", rank);
  if (axes.empty()) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  return axes;
}

Value reduced(Call& c, Op op, Value x) { return ir::reduce(op, x, reduced_axes(c), c.flag("keepdim")); }

void guard_not_empty(Call& c) {
  for (const int axis : reduced_axes(c)) {
    c.builder().guard(ir::less(0, c.tensor("self").shape()[axis]),
                      "an axis to take an extreme over is not empty");
  }
}

template <Op op>
Results accumulate(Call& c) {
  return reduced(c, op, c.value_as("self", c.dtype()));
}

template <Op op>
Value extreme(Call& c) {
  guard_not_empty(c);
  return reduced(c, op, c.value("self"));
}

template <Op op>
Value position_of_extreme(Call& c) {
  const Value x = c.value("self");
  const bool keep = c.flag("keepdim");
  if (c.has("dim") && x.rank() > 0) return ir::arg_reduce(op, x, c.axis("dim", x.rank()), keep);
  const Value position = ir::arg_reduce(op, ir::reshape(x, {ir::product(x.shape())}), 0, false);
  return ir::reshape(position, ir::Shape(keep ? x.rank() : 0, 1));
}

// Unlike the other reductions, these take an empty list of axes literally.
template <Op op>
Results quantifier(Call& c) {
  const Value truth = c.value_as("self", DType::boolean);
  const std::vector<int> axes = c.has("dim") ? c.axes("dim", truth.rank()) : reduced_axes(c);
  return ir::convert(ir::reduce(op, truth, axes, c.flag("keepdim")), c.dtype());
}

Value mean(Call& c) {
  return ir::convert(ir::mean(c.value_as("self", is_half(c.dtype()) ? DType::f32 : c.dtype()),
                              reduced_axes(c), c.flag("keepdim")),
                     c.dtype());
}

template <bool root>
Value spread(Call& c) {
  const double correction = c.real("correction", c.flag("unbiased", true) ? 1 : 0);
  const Value variance =
      ir::variance(ir::widen(c.value("self")), reduced_axes(c), correction, c.flag("keepdim"));
  return ir::convert(root ? pointwise(Op::sqrt, {variance}) : variance, c.dtype());
}

Results log_sum_exp(Call& c) {
  const Value x = ir::widen(c.value_as("self", c.dtype()));
  const Value peak = ir::reduce(Op::max, x, reduced_axes(c), true);
  const Value infinite = pointwise(Op::eq, {pointwise(Op::abs, {peak}), ir::like(peak, INFINITY)});
  const Value shift = ir::select(infinite, ir::like(peak, 0), peak);
  const Value sum = reduced(c, Op::add, pointwise(Op::exp, {x - shift}));
  return ir::convert(pointwise(Op::log, {sum}) + ir::reshape(shift, sum.shape()), c.dtype());
}

Value norm(Call& c, double order) {
  const Value x = ir::widen(c.value_as("self", c.dtype()));
  if (order == 2) return pointwise(Op::sqrt, {reduced(c, Op::add, x * x)});
  if (order == 0) return reduced(c, Op::add, ir::convert(ir::convert(x, DType::boolean), x.dtype()));
  const Value magnitude = pointwise(Op::abs, {x});
  if (order == 1) return reduced(c, Op::add, magnitude);
  if (std::isinf(order)) {
    guard_not_empty(c);
    return reduced(c, order > 0 ? Op::max : Op::min, magnitude);
  }
  const Value sum = reduced(c, Op::add, pointwise(Op::pow, {magnitude, ir::like(x, order)}));
  return pointwise(Op::pow, {sum, ir::like(sum, 1 / order)});
}

template <Op op>
Results cumulative(Call& c) {
  const Value x = c.value_as("self", c.dtype());
  const int axis = c.axis("dim", x.rank());
  return x.rank() == 0 ? x : ir::scan(op, x, axis);
}

constexpr Lowering table[] = {
    {"sum", accumulate<Op::add>},
    {"prod", accumulate<Op::mul>},
    {"mean", [](Call& c) { return mean(c); }},
    {"amax max.default", [](Call& c) { return extreme<Op::max>(c); }},
    {"amin min.default", [](Call& c) { return extreme<Op::min>(c); }},
    {"argmax", [](Call& c) { return position_of_extreme<Op::max>(c); }},
    {"argmin", [](Call& c) { return position_of_extreme<Op::min>(c); }},
    {"max.dim", [](Call& c) { return std::vector{extreme<Op::max>(c), position_of_extreme<Op::max>(c)}; }},
    {"min.dim", [](Call& c) { return std::vector{extreme<Op::min>(c), position_of_extreme<Op::min>(c)}; }},
    {"any", quantifier<Op::max>},
    {"all", quantifier<Op::min>},
    {"var", [](Call& c) { return spread<false>(c); }},
    {"std", [](Call& c) { return spread<true>(c); }},
    {"var_mean", [](Call& c) { return std::vector{spread<false>(c), mean(c)}; }},
    {"std_mean", [](Call& c) { return std::vector{spread<true>(c), mean(c)}; }},
    {"logsumexp", log_sum_exp},
    {"linalg_vector_norm", [](Call& c) { return ir::convert(norm(c, c.real("ord", 2)), c.dtype()); }},
    {"norm", [](Call& c) { return ir::convert(norm(c, c.real("p", 2)), c.dtype()); }},
    {"cumsum", cumulative<Op::add>},
    {"cumprod", cumulative<Op::mul>},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return table; }

}  // namespace wootz::pt2
