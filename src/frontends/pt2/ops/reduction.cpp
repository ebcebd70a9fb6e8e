#include "compiler/ops/reduction.hpp"
#include "base/error.hpp"
#include "compiler/ops/distance.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/strides.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

// No axes named means all of them.
std::vector<int> reduced_axes(AtenCall& c) {
  const int rank = c.tensor("self").rank();
  const std::vector<int> axes = c.axes("dim", rank);
  return axes.empty() ? ops::all_axes(rank) : axes;
}

template <Op op>
Results accumulate(AtenCall& c) {
  return ops::reduce(op, c.value_as("self", c.dtype()), reduced_axes(c), c.flag("keepdim"));
}

template <Op op>
Value extreme(AtenCall& c) {
  return ops::extreme(op, c.value("self"), reduced_axes(c), c.flag("keepdim"));
}

template <Op op>
Value position_of_extreme(AtenCall& c) {
  const Value x = c.value("self");
  const bool keep = c.flag("keepdim");
  const int axis = c.axis("dim", x.rank(), 0);
  if (c.has("dim") && x.rank() > 0) return ops::arg_reduce(op, x, axis, keep);
  const Value position = ops::arg_reduce(op, ops::flattened(x), 0, false);
  return ops::reshape(position, ir::Shape(keep ? x.rank() : 0, 1));
}

// Unlike the other reductions, these take an empty list of axes literally.
template <Op op>
Results quantifier(AtenCall& c) {
  const Value truth = c.value_as("self", DType::boolean);
  const std::vector<int> axes = c.has("dim") ? c.axes("dim", truth.rank()) : reduced_axes(c);
  return ops::convert(ops::reduce(op, truth, axes, c.flag("keepdim")), c.dtype());
}

Value mean(AtenCall& c, DType sums) {
  return ops::convert(ops::mean(c.value_as("self", sums), reduced_axes(c), c.flag("keepdim")), c.dtype());
}

template <bool root>
Value variance_or_std(AtenCall& c) {
  const double correction = c.real("correction", c.flag("unbiased", true) ? 1 : 0);
  const Value variance = ops::variance(c.value_as("self", ops::accumulation_dtype(c.dtype())),
                                       reduced_axes(c), correction, c.flag("keepdim"));
  return ops::convert(root ? sqrt(variance) : variance, c.dtype());
}

template <bool root>
Results variance_or_std_and_mean(AtenCall& c) {
  return std::vector{variance_or_std<root>(c), mean(c, ops::accumulation_dtype(c.dtype()))};
}

Results log_sum_exp(AtenCall& c) {
  return ops::log_sum_exp(c.value_as("self", c.dtype()), reduced_axes(c), c.flag("keepdim"));
}

Value sum_of_numbers(AtenCall& c) {
  return ops::sum_of_numbers(c.value("self"), reduced_axes(c), c.flag("keepdim"), c.dtype());
}

Results mean_of_numbers(AtenCall& c) {
  return ops::mean_of_numbers(c.value("self"), reduced_axes(c), c.flag("keepdim"), c.dtype());
}

// Undoes a broadcast.
Results sum_to_size(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const ir::Shape shape = c.sizes("size");
  if (shape == x.shape() && c.dtype() == x.dtype()) return x;
  const int added = x.rank() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  const Tensor sum(reshape(reduce(Op::add, c.value_as("self", c.dtype()), axes, true), shape));
  if (added != 0) return sum;
  // Where all the dynamic axes that it sums have size 1, PyTorch gives `self`, whose integers stay narrow.
  const auto sums_nothing = [shape, axes](const Layout& self) {
    ir::Size all = 1;
    for (const int axis : axes) all = ir::min(all, ir::equal(self.shape[axis], shape[axis]));
    return all;
  };
  if (c.dtype() != x.dtype() && shape != x.shape())
    c.builder().guard(1 - sums_nothing(x.layout()), "that sum_to_size has something to sum");
  return forked(c, sum, {.reads_strides = false, .may_be_operand = true}, sums_nothing);
}

Value norm(AtenCall& c, double order) {
  return convert(ops::vector_norm(c.value_as("self", c.dtype()), order, reduced_axes(c), c.flag("keepdim")),
                 c.dtype());
}

Value matrix_norm(AtenCall& c) {
  const Value x = c.value_as("self", c.dtype());
  const std::vector<int> axes = c.has("dim") ? c.axes("dim", x.rank()) : std::vector{-2, -1};
  require(axes.size() == 2, "`dim` does not name two axes");
  const std::string name = c.text("ord", "fro");  // Empty for a number.
  require(name.empty() || name == "fro", "norms from singular values are not supported");
  const std::optional<double> order = name.empty() ? std::optional(c.real("ord")) : std::nullopt;
  return convert(ops::matrix_norm(x, order, axes[0], axes[1], c.flag("keepdim")), c.dtype());
}

Value linalg_norm(AtenCall& c) {
  if (!c.has("ord")) return norm(c, 2);
  return reduced_axes(c).size() == 2 ? matrix_norm(c) : norm(c, c.real("ord"));
}

Results distance(AtenCall& c) {
  const Value self = c.value_as("self", c.dtype());
  const Value difference = self - c.value_as("other", c.dtype());
  return convert(ops::vector_norm(ops::flattened(difference), c.real("p", 2), {0}, false), c.dtype());
}

Results renorm(AtenCall& c) {
  const Value x = c.value("self");
  return ops::renorm(x, c.real("p"), c.axis("dim", x.rank()), c.real("maxnorm"));
}

constexpr Lowering reduction_table[] = {
    {"sum", accumulate<Op::add>},
    {"prod", accumulate<Op::mul>},
    {"nansum", [](AtenCall& c) { return sum_of_numbers(c); }},
    {"nanmean", mean_of_numbers},
    {"sum_to_size", sum_to_size},
    {"count_nonzero",
     [](AtenCall& c) { return ops::count_nonzero(c.value("self"), reduced_axes(c), false); }},
    {"mean", [](AtenCall& c) { return mean(c, ops::wide_dtype(c.dtype())); }},
    {"amax max.default", [](AtenCall& c) { return extreme<Op::max>(c); }},
    {"amin min.default", [](AtenCall& c) { return extreme<Op::min>(c); }},
    {"aminmax _aminmax", [](AtenCall& c) { return std::vector{extreme<Op::min>(c), extreme<Op::max>(c)}; }},
    {"argmax", [](AtenCall& c) { return position_of_extreme<Op::max>(c); }},
    {"argmin", [](AtenCall& c) { return position_of_extreme<Op::min>(c); }},
    {"max.dim",
     [](AtenCall& c) { return std::vector{extreme<Op::max>(c), position_of_extreme<Op::max>(c)}; }},
    {"min.dim",
     [](AtenCall& c) { return std::vector{extreme<Op::min>(c), position_of_extreme<Op::min>(c)}; }},
    {"any", quantifier<Op::max>},
    {"all", quantifier<Op::min>},
    {"var", [](AtenCall& c) { return variance_or_std<false>(c); }},
    {"std", [](AtenCall& c) { return variance_or_std<true>(c); }},
    {"var_mean", variance_or_std_and_mean<false>},
    {"std_mean", variance_or_std_and_mean<true>},
    {"logsumexp special_logsumexp", log_sum_exp},
    {"linalg_vector_norm", [](AtenCall& c) { return norm(c, c.real("ord", 2)); }},
    {"norm frobenius_norm", [](AtenCall& c) { return norm(c, c.real("p", 2)); }},
    {"linalg_matrix_norm", [](AtenCall& c) { return matrix_norm(c); }},
    {"linalg_norm", [](AtenCall& c) { return linalg_norm(c); }},
    {"dist", distance},
    {"renorm", renorm},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return reduction_table; }

}  // namespace wootz::pt2
