#include "compiler/ops/reduction.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/scan.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

// Reductions, and running results along an axis.

namespace wootz::onnx {
namespace {

using ir::ScalarOp;
using ops::Value;
using ReducedAxes = const std::vector<int>&;

template <ScalarOp op>
Value reduce_with(Value x, ReducedAxes axes, bool keep) {
  return reduce(op, x, axes, keep);
}

Value as_real_numbers(Value x) { return is_float(x.dtype()) ? x : convert(x, DType::f64); }

Value reduce_l1(Value x, ReducedAxes axes, bool keep) { return reduce(ScalarOp::add, abs(x), axes, keep); }

Value reduce_sum_square(Value x, ReducedAxes axes, bool keep) {
  return reduce(ScalarOp::add, x * x, axes, keep);
}

Value reduce_l2(Value x, ReducedAxes axes, bool keep) {
  return sqrt(reduce_sum_square(as_real_numbers(x), axes, keep));
}

Value reduce_log_sum(Value x, ReducedAxes axes, bool keep) {
  return log(reduce(ScalarOp::add, as_real_numbers(x), axes, keep));
}

Value reduce_log_sum_exp(Value x, ReducedAxes axes, bool keep) {
  return log_sum_exp(as_real_numbers(x), axes, keep);
}

Value reduce_mean(Value x, ReducedAxes axes, bool keep) {
  if (is_float(x.dtype())) return mean(x, axes, keep);
  ir::Size count = 1;
  for (const int axis : axes) count = count * x.extent(axis);
  return reduce(ScalarOp::add, convert(x, DType::i64), axes, keep) / x.builder().fill_size({}, max(count, 1));
}

// With noop_with_empty_axes, what comes before and after the sum still applies.
template <Value (*function)(Value, ReducedAxes, bool)>
Results lower_reduction(OnnxCall& c) {
  const Value x = widen(c.value(0));
  std::vector<int> axes = listed_axes(c, 1, x.rank()).value_or(std::vector<int>());
  if (!c.flag("noop_with_empty_axes") && axes.empty()) axes = ops::all_axes(x.rank());
  return in_input_type(c, function(x, axes, c.flag("keepdims", true)));
}

template <ScalarOp op>
Results lower_arg_reduction(OnnxCall& c) {
  const Value x = c.value(0);
  const int axis = c.axis("axis", x.rank(), 0);
  const bool keep = c.flag("keepdims", true);
  if (!c.flag("select_last_index")) return arg_reduce(op, x, axis, keep);
  return c.builder().fill_size({}, x.extent(axis) - 1) - arg_reduce(op, flip(x, axis), axis, keep);
}

template <ScalarOp op>
Results lower_cumulative(OnnxCall& c) {
  Value x = c.value(0);
  const int axis = OnnxCall::to_axis(c.integer(1), x.rank());
  const bool reverses = c.flag("reverse");
  if (reverses) x = flip(x, axis);
  if (c.flag("exclusive")) {
    ir::Sizes before(x.rank());
    before[axis] = 1;
    const Value shifted = pad(x, before, ir::Sizes(x.rank()), ir::identity_of(op, x.dtype()));
    x = slice(shifted, axis, 0, x.extent(axis));
  }
  x = scan(op, x, axis);
  return reverses ? flip(x, axis) : x;
}

Results lower_log_cum_sum_exp(OnnxCall& c) {
  const Value x = float_input(c);
  return in_input_type(c, running_log_sum_exp(x, c.axis("axis", x.rank(), 0)));
}

constexpr Lowering reduction_table[] = {
    {"ReduceSum", lower_reduction<reduce_with<ScalarOp::add>>},
    {"ReduceProd", lower_reduction<reduce_with<ScalarOp::mul>>},
    {"ReduceMin", lower_reduction<reduce_with<ScalarOp::min>>},
    {"ReduceMax", lower_reduction<reduce_with<ScalarOp::max>>},
    {"ReduceMean", lower_reduction<reduce_mean>},
    {"ReduceL1", lower_reduction<reduce_l1>},
    {"ReduceL2", lower_reduction<reduce_l2>},
    {"ReduceSumSquare", lower_reduction<reduce_sum_square>},
    {"ReduceLogSum", lower_reduction<reduce_log_sum>},
    {"ReduceLogSumExp", lower_reduction<reduce_log_sum_exp>},
    {"ArgMin", lower_arg_reduction<ScalarOp::min>},
    {"ArgMax", lower_arg_reduction<ScalarOp::max>},
    {"CumSum", lower_cumulative<ScalarOp::add>},
    {"CumProd", lower_cumulative<ScalarOp::mul>},
    {"LogCumSumExp", lower_log_cum_sum_exp},
};

}  // namespace

std::span<const Lowering> reduction_lowerings() { return reduction_table; }

}  // namespace wootz::onnx
