#include "compiler/ops/scan.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// Running results along an axis, and differences of neighbours.

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

template <Op op>
Results cumulative(AtenCall& c) {
  const Value x = c.value_as("self", c.dtype());
  const int axis = c.axis("dim", x.rank());
  return x.rank() == 0 ? x : scan(op, x, axis);
}

template <Op op>
Results running_extreme(AtenCall& c) {
  const Value x = c.value("self");
  return ops::running_extreme(op, x, c.axis("dim", x.rank())).both();
}

Results running_log_sum_exp(AtenCall& c) {
  const Value x = c.value_as("self", c.dtype());
  return ops::running_log_sum_exp(x, c.axis("dim", x.rank()));
}

Results diff(AtenCall& c) {
  const int axis = c.axis("dim", c.tensor("self").rank(), -1);
  const int64_t order = c.integer("n", 1);
  c.ignore({"prepend", "append"});  // As PyTorch does for an order of 0.
  std::vector<Value> parts;
  for (const std::string_view name : {"prepend", "self", "append"}) {
    if (c.has(name) && (order > 0 || name == "self")) parts.push_back(c.value_as(name, c.dtype()));
  }
  return ops::differences(concat(parts, axis), axis, order);
}

constexpr Lowering scan_table[] = {
    {"cumsum", cumulative<Op::add>},       {"cumprod", cumulative<Op::mul>},
    {"cummax", running_extreme<Op::max>},  {"cummin", running_extreme<Op::min>},
    {"logcumsumexp", running_log_sum_exp}, {"diff", diff},
};

}  // namespace

std::span<const Lowering> scan_lowerings() { return scan_table; }

}  // namespace wootz::pt2
