#include "frontends/pt2/ops/selection.hpp"

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/rows.hpp"

// Operators that keep the elements that data chooses.

namespace wootz::pt2 {
namespace {

using ops::Value;
using Op = ir::ScalarOp;

Value truths(Value mask) { return ops::convert(flattened(mask), DType::boolean); }

// `room`, a vector, with the positions of the first true elements at its start, and without its last element:
// all the others go there.
Value compacted(Value is_true, Value room) {
  const ir::Size count = room.extent(0) - 1;
  const Value last = room.builder().fill_size({}, count);
  const Value places = ops::select(is_true, minimum(running_count(is_true) + -1, last), last);
  return ops::slice(placed(room, places, places_in_rows(places), false), 0, 0, count);
}

std::vector<Value> coordinates_of(Value positions, const ir::Shape& shape) {
  std::vector<Value> coordinates(shape.size(), positions);
  for (auto axis = std::ssize(shape) - 1; axis > 0; --axis) {
    const Value extent = positions.builder().fill_size({}, ir::max(shape[axis], 1));
    coordinates[axis] = ops::pointwise(Op::fmod, {coordinates[0], extent});
    coordinates[0] = coordinates[0] / extent;
  }
  return coordinates;
}

// With a row for each position.
Value coordinate_matrix(Value positions, const ir::Shape& shape) {
  if (shape.empty()) return positions.builder().fill({DType::i64, {positions.extent(0), 0}}, 0);
  std::vector<Value> columns = coordinates_of(positions, shape);
  for (Value& column : columns) column = ops::unsqueeze(column, 1);
  return ops::concat(columns, 1);
}

Results nonzero(AtenCall& c) {
  return coordinate_matrix(true_positions(c, c.value("self")), c.tensor("self").shape());
}

Results nonzero_static(AtenCall& c) {
  const Value mask = c.value("self");
  c.builder().guard(ir::less_equal(0, c.size("size")), "the size is not negative");
  const Value positions = compacted(truths(mask), c.builder().fill({DType::i64, {c.size("size") + 1}}, -1));
  const Value is_spare = positions < 0;
  return ops::select(ops::unsqueeze(is_spare, 1), c.builder().fill_size({}, c.size("fill_value", -1)),
                     coordinate_matrix(positions, mask.shape()));
}

Results nonzero_by_axis(AtenCall& c) {
  const Value mask = c.value(c.has("self") ? "self" : "condition");
  return true_coordinates(c, with_an_axis(mask));
}

Results masked_select(AtenCall& c) {
  const std::vector<Value> both = ops::broadcast_together({c.value("self"), c.value("mask")});
  return picked(flattened(both[0]), true_positions(c, both[1]));
}

// Each piece is a Python slice from one index to the next.
Results split_at_indices(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const Value indices = c.value_as("tensor_indices_or_sections", DType::i64);
  require(x.rank() > 0 && indices.rank() == 1,
          "a tensor may give the indices, but not the number of sections");
  const int axis = c.axis("dim", x.rank(), 0);
  const ir::Size& extent = x.shape()[axis];
  const auto count = std::ssize(c.node().outputs) - 1;
  c.builder().guard_equal(indices.extent(0), count, "the numbers of indices here and in the export");
  const Value end = c.builder().fill_size({}, extent);
  const Value zero = ops::like(end, 0);
  const Value cuts = ops::select(indices < zero, maximum(indices + end, zero), minimum(indices, end));
  std::vector<Tensor> pieces;
  ir::Size start = 0;
  for (int64_t i = 0; i <= count; ++i) {
    const ir::Size stop =
        i == count ? extent : c.symbols().measure(ops::pick(cuts, 0, i), {0, extent.range().max});
    learn_offset(c, i, axis, start);
    pieces.push_back(narrowed(x, axis, start, ir::max(stop - start, 0)));
    start = stop;
  }
  return pieces;
}

constexpr Lowering selection_table[] = {
    {"nonzero argwhere", nonzero},
    {"nonzero_numpy where.default", nonzero_by_axis},
    {"masked_select", masked_select},
    {"nonzero_static", nonzero_static},
    {"tensor_split.tensor_indices_or_sections", split_at_indices},
};

}  // namespace

Value true_positions(AtenCall& c, Value mask) {
  const Value is_true = truths(mask);
  const ir::Size count =
      c.symbols().measure(ops::reshape(count_in_rows(is_true), {}), {0, is_true.extent(0).range().max});
  return compacted(is_true, c.builder().undefined({DType::i64, {count + 1}}));
}

std::vector<Value> true_coordinates(AtenCall& c, Value mask) {
  return coordinates_of(true_positions(c, mask), mask.shape());
}

std::span<const Lowering> selection_lowerings() { return selection_table; }

}  // namespace wootz::pt2
