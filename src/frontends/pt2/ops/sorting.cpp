#include <cmath>

#include "base/error.hpp"
#include "compiler/ir/scalar.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/rows.hpp"

// Sorts, and the statistics of a sorted axis. Equal elements keep their order, also where PyTorch leaves that
// open.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

// Swaps the axis `dim` with the last one, which also undoes that.
Value swapped(AtenCall& c, Value x, int default_axis = -1) {
  return ops::transpose(with_an_axis(x), c.axis("dim", x.rank(), default_axis), -1);
}

Value rows_of(AtenCall& c) { return swapped(c, c.value("self")); }
Value ascending(Value rows) { return ops::sorted_positions(rows, rows.extent(-1), false); }

void guard_not_empty(Value rows) {
  rows.builder().guard(ir::less(0, rows.extent(-1)), "the axis to reduce is not empty");
}

// The elements at `positions` in each row, and those positions, as the results that the export recorded.
std::vector<Value> values_and_indices(AtenCall& c, Value rows, Value positions, int default_axis = -1) {
  c.ignore({"keepdim"});
  std::vector<Value> results = {picked(rows, positions), positions};
  for (Value& result : results) result = ops::reshape(swapped(c, result, default_axis), c.type().shape);
  return results;
}

std::vector<Value> sorted(AtenCall& c, int default_axis = -1) {
  c.ignore({"stable"});
  const Value rows = swapped(c, c.value("self"), default_axis);
  return values_and_indices(c, rows, ops::sorted_positions(rows, rows.extent(-1), c.flag("descending")),
                            default_axis);
}

Results topk(AtenCall& c) {
  c.ignore({"sorted"});
  const Value rows = rows_of(c);
  guard_within(c.builder(), c.size("k"), 0, rows.extent(-1), "k");
  return values_and_indices(c, rows, ops::sorted_positions(rows, c.size("k"), c.flag("largest", true)));
}

Results kthvalue(AtenCall& c) {
  const Value rows = rows_of(c);
  const Size k = c.size("k");
  guard_within(c.builder(), k, 1, rows.extent(-1), "k");
  return values_and_indices(c, rows, ops::slice(ops::sorted_positions(rows, k, false), -1, k - 1, 1));
}

// Of the lower middle element, or of the first NaN.
Value median_position(Value rows, bool skips_nan) {
  const Value length = rows.builder().fill_size({}, rows.extent(-1));
  const Value numbers = length - count_in_rows(is_nan(rows));
  const auto middle = [](Value count) { return (count + -1) / ops::like(count, 2); };
  const Value rank = skips_nan ? middle(ops::select(ops::convert(numbers, DType::boolean), numbers, length))
                               : ops::select(numbers < length, numbers, middle(length));
  return picked(ascending(rows), rank);
}

template <bool skips_nan>
Results median(AtenCall& c) {
  if (!c.has("dim")) {
    const Value all = never_empty(flattened(c.value("self")), 0, ir::make_scalar(c.dtype(), NAN));
    return ops::reshape(picked(all, median_position(all, skips_nan)), {});
  }
  const Value rows = rows_of(c);
  guard_not_empty(rows);
  return values_and_indices(c, rows, median_position(rows, skips_nan));
}

// The last occurrence of the smallest of the most frequent values.
Results mode(AtenCall& c) {
  const Value rows = rows_of(c);
  guard_not_empty(rows);
  const Value order = ascending(rows);
  const Value places = places_in_rows(rows);
  const Value run_start =
      ops::scan(Op::max, ops::select(starts_run(picked(rows, order)), places, ops::like(places, 0)), -1);
  return values_and_indices(c, rows, picked(order, ops::arg_reduce(Op::max, places - run_start, -1, true)));
}

// Between the two elements around each fractional rank.
Value interpolated(Value sorted_rows, Value ranks, const std::string& how) {
  const auto element = [&](Op rounding) {
    return picked(sorted_rows, ops::convert(ops::pointwise(rounding, {ranks}), DType::i64));
  };
  if (how == "lower") return element(Op::floor);
  if (how == "higher") return element(Op::ceil);
  if (how == "nearest") return element(Op::round);
  require(how == "linear" || how == "midpoint", "interpolation='{}' is not supported", escaped(how));
  const Value below = element(Op::floor);
  const Value above = element(Op::ceil);
  const Value half = ops::like(below, 0.5);
  const Value weight =
      how == "linear" ? ops::convert(ranks - ops::pointwise(Op::floor, {ranks}), below.dtype()) : half;
  return ops::select(weight < half, below + weight * (above - below),
                     above + (weight + -1) * (above - below));
}

template <bool skips_nan>
Results quantile(AtenCall& c) {
  c.ignore({"keepdim"});
  const Value x = c.has("dim") ? with_an_axis(c.value("self")) : flattened(c.value("self"));
  const int axis = c.axis("dim", x.rank(), 0);
  const Value rows = ops::pick(ops::transpose(ops::unsqueeze(x, -1), axis, -1), axis, 0);
  guard_not_empty(rows);
  // As in PyTorch, q is rounded to the input's dtype, but ranks are not.
  const Value q = ops::convert(flattened(c.value_as("q", x.dtype())), DType::f64);
  const Value is_fraction = ops::pointwise(Op::bit_and, {ops::like(q, 0) <= q, q <= ops::like(q, 1)});
  ops::add_assertion(ops::reduce(Op::min, is_fraction, {0}, false), std::nullopt, "q is from 0 to 1");

  const Value last = c.builder().fill_size({}, rows.extent(-1) - 1);
  const Value nans = count_in_rows(is_nan(rows));
  Value ranks = q * ops::convert(maximum(last - nans, ops::like(nans, 0)), q.dtype());
  if (!skips_nan)
    ranks = ops::select(ops::convert(nans, DType::boolean), ops::convert(last, q.dtype()), ranks);
  const Value result = interpolated(picked(rows, ascending(rows)), ranks, c.text("interpolation", "linear"));
  return ops::reshape(ops::transpose(ops::unsqueeze(result, 0), 0, -1), c.type().shape);
}

constexpr Lowering sorting_table[] = {
    {"sort", [](AtenCall& c) { return sorted(c); }},
    {"argsort", [](AtenCall& c) { return sorted(c)[1]; }},
    {"msort", [](AtenCall& c) { return sorted(c, 0)[0]; }},
    {"topk", topk},
    {"kthvalue", kthvalue},
    {"median", median<false>},
    {"nanmedian", median<true>},
    {"mode", mode},
    {"quantile", quantile<false>},
    {"nanquantile", quantile<true>},
};

}  // namespace

std::span<const Lowering> sorting_lowerings() { return sorting_table; }

}  // namespace wootz::pt2
