#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/elementary.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"

// Running results along an axis, and differences of neighbours.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

template <Op op>
Results cumulative(AtenCall& c) {
  const Value x = c.value_as("self", c.dtype());
  const int axis = c.axis("dim", x.rank());
  return x.rank() == 0 ? x : scan(op, x, axis);
}

// With the position of the latest element that set or matched the record.
template <Op op>
Results running_extreme(AtenCall& c) {
  const Value x = c.value("self");
  const int axis = c.axis("dim", x.rank());
  if (x.rank() == 0) return std::vector{x, c.builder().fill_integer({DType::i64}, 0)};
  const Value record = scan(op, x, axis);
  const Value position = positions(c.builder(), x.extent(axis), axis, x.rank());
  return std::vector{record, scan(Op::max, select(equals(x, record) | is_nan(x), position, 0), axis)};
}

// No one shift keeps every prefix in range, so each element takes in what lies 1, 2, 4... places before it.
Results running_log_sum_exp(AtenCall& c) {
  const Value x = c.value_as("self", ops::accumulation_dtype(c.dtype()));
  const int axis = c.axis("dim", x.rank());
  if (x.rank() == 0) return c.value("self");
  const Size& extent = x.extent(axis);
  const auto step = [&](ops::Builder& body, const ops::Values& carried, const ops::Values& /*captured*/) {
    const Value sums = carried[0];
    const Value distance = carried[1];
    const Value source = positions(body, extent, axis, x.rank()) - distance;
    const Value clamped = broadcast_to(maximum(source, like(source, 0)), sums.shape());
    const Value earlier = gather(sums, select_along_axis(sums, axis, clamped));
    const Value next = distance * 2;
    return ops::Iteration{{select(source < 0, sums, log_add_exp(sums, earlier)), next},
                          next < body.fill_size({}, extent)};
  };
  const Value one = c.builder().fill_integer({DType::i64}, 1);
  return convert(loop(one < c.builder().fill_size({}, extent), {x, one}, {}, step)[0], c.dtype());
}

// Each element but the first, combined with the one before it.
Value with_previous(Op op, Value x, int axis) {
  const Size count = ir::max(x.extent(axis) - 1, 0);
  return ops::pointwise(op, {slice(x, axis, 1, count), slice(x, axis, 0, count)});
}

Results diff(AtenCall& c) {
  const int axis = c.axis("dim", c.tensor("self").rank(), -1);
  const int64_t order = c.integer("n", 1);
  require(order <= 64, "n={} is not supported", order);
  c.ignore({"prepend", "append"});  // As PyTorch does for an order of 0.
  std::vector<Value> parts;
  for (const std::string_view name : {"prepend", "self", "append"}) {
    if (c.has(name) && (order > 0 || name == "self")) parts.push_back(c.value_as(name, c.dtype()));
  }
  Value x = concat(parts, axis);
  for (int64_t i = 0; i < order; ++i)
    x = with_previous(c.dtype() == DType::boolean ? Op::bit_xor : Op::sub, x, axis);
  return x;
}

constexpr Lowering scan_table[] = {
    {"cumsum", cumulative<Op::add>},       {"cumprod", cumulative<Op::mul>},
    {"cummax", running_extreme<Op::max>},  {"cummin", running_extreme<Op::min>},
    {"logcumsumexp", running_log_sum_exp}, {"diff", diff},
};

}  // namespace

std::span<const Lowering> scan_lowerings() { return scan_table; }

}  // namespace wootz::pt2
