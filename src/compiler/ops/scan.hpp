#pragma once

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"

// Running results along an axis, beyond scan(), and differences of neighbours.
namespace wootz::ops {

// The running min or max, with the position of the latest element that set or matched it.
inline ValuesAndIndices running_extreme(ScalarOp op, Value x, int axis) {
  if (x.rank() == 0) return {x, x.builder().fill_integer({DType::i64}, 0)};
  const Value record = scan(op, x, axis);
  const Value position = iota_along(x.builder(), x.extent(axis), x.axis(axis), x.rank());
  return {record, scan(ScalarOp::max, select(equals(x, record) | is_nan(x), position, 0), axis)};
}

// log(cumsum(exp(x))). In float64, one shift keeps every prefix in range unless a row spans hundreds. Failing
// that, each element takes in what lies 1, 2, 4... places before it.
inline Value running_log_sum_exp(Value x, int axis) {
  if (x.rank() == 0) return x;
  const Size& extent = x.extent(axis);
  const auto step = [&](Builder& body, const Values& carried, const Values& /*captured*/) {
    const Value sums = carried[0];
    const Value distance = carried[1];
    const Value source = iota_along(body, extent, x.axis(axis), x.rank()) - distance;
    const Value clamped = broadcast_to(maximum(source, like(source, 0)), sums.shape());
    const Value earlier = gather(sums, select_along_axis(sums, axis, clamped));
    const Value next = distance * 2;
    return Iteration{{select(source < 0, sums, log_add_exp(sums, earlier)), next},
                     next < body.fill_size({}, extent)};
  };
  const Value wide = convert(x, accumulation_dtype(x.dtype()));
  const Value one = x.builder().fill_integer({DType::i64}, 1);
  const Value has_pairs = one < x.builder().fill_size({}, extent);
  const auto by_doubling = [&](Value starts) {
    return convert(loop(starts, {wide, one}, {}, step)[0], x.dtype());
  };
  if (x.dtype() != DType::f32) return by_doubling(has_pairs);

  const Value peak = convert(reduce(ScalarOp::max, x, {axis}, true), DType::f64);
  const Value first = slice(wide, axis, 0, min(extent, 1));
  const Value one_shift_serves = has_pairs & reduce_all(ScalarOp::min, first - peak > -600);
  const Value shifted = log(scan(ScalarOp::add, exp(wide - peak), axis)) + peak;
  return select(one_shift_serves, convert(shifted, x.dtype()), by_doubling(has_pairs & ~one_shift_serves));
}

// Each element but the first, less the one before it, `order` times over. Bools give whether they differ.
inline Value differences(Value x, int axis, int64_t order) {
  require(order <= 64, "n={} is not supported", order);
  const ScalarOp op = x.dtype() == DType::boolean ? ScalarOp::bit_xor : ScalarOp::sub;
  for (int64_t i = 0; i < order; ++i) {
    const Size count = max(x.extent(axis) - 1, 0);
    x = pointwise(op, {slice(x, axis, 1, count), slice(x, axis, 0, count)});
  }
  return x;
}

}  // namespace wootz::ops
