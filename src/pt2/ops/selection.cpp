#include "pt2/ops/selection.hpp"

#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"

// Operators whose sizes depend on data.

namespace wootz::pt2 {
namespace {

using ir::Value;

Value flattened(Value x) { return ir::reshape(x, {ir::product(x.shape())}); }

Results nonzero(Call& c) {
  const Value mask = c.value("self");
  if (mask.rank() == 0) return c.builder().undefined({DType::i64, {true_positions(c, mask).extent(0), 0}});
  std::vector<Value> columns = true_coordinates(c, mask);
  for (Value& column : columns) column = ir::unsqueeze(column, 1);
  return ir::concat(columns, 1);
}

Results nonzero_by_axis(Call& c) {
  const Value mask = c.value(c.has("self") ? "self" : "condition");
  return true_coordinates(c, mask.rank() == 0 ? flattened(mask) : mask);
}

Results masked_select(Call& c) {
  const std::vector<Value> both = ir::broadcast_together({c.value("self"), c.value("mask")});
  const Value x = flattened(both[0]);
  return ir::gather(x, ir::select_by_index(x, 0, {true_positions(c, both[1])}, false));
}

constexpr Lowering table[] = {
    {"nonzero argwhere", nonzero},
    {"nonzero_numpy where.default", nonzero_by_axis},
    {"masked_select", masked_select},
};

}  // namespace

Value true_positions(Call& c, Value mask) {
  ir::Builder& builder = c.builder();
  const Value is_true = ir::convert(flattened(mask), DType::boolean);
  const Value ones = ir::convert(is_true, DType::i64);
  const ir::Size count =
      c.symbols().measure(ir::reduce(ir::ScalarOp::add, ones, {0}, false), {0, ones.extent(0).range().max});
  // The false ones all go to one more place, which is then cut off.
  const Value places =
      ir::select(is_true, ir::scan(ir::ScalarOp::add, ones, 0) + -1, builder.fill_size({}, count));
  const Value room = builder.undefined({DType::i64, {count + 1}});
  return ir::slice(
      ir::scatter(room, ir::select_by_index(room, 0, {places}, false), builder.iota(ones.shape()), false), 0,
      0, count);
}

std::vector<Value> true_coordinates(Call& c, Value mask) {
  Value rest = true_positions(c, mask);
  std::vector<Value> coordinates(mask.rank(), rest);
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const Value extent = c.builder().fill_size({}, ir::max(mask.extent(axis), 1));
    coordinates[axis] = ir::pointwise(ir::ScalarOp::fmod, {rest, extent});
    coordinates[0] = rest = rest / extent;
  }
  return coordinates;
}

std::span<const Lowering> selection_lowerings() { return table; }

}  // namespace wootz::pt2
