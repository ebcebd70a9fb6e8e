#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that write, or combine, at positions along one axis.

namespace wootz::pt2 {
namespace {

using ops::Value;
using ops::Values;
using Op = ir::ScalarOp;

// Each of `values` goes where `index`, of the same shape, says along an axis of `base`.
struct Writes {
  Value base;
  int axis = 0;
  Value index;
  Value values;
  bool wraps = false;

  Value onto(Value target, Value written, bool accumulates) const {
    ops::Selection selection = ops::select_along_axis(target, axis, index);
    selection.indexed[0].wraps = wraps;
    return ops::scatter(target, selection, written, accumulates);
  }
};

// As torch.scatter has them.
Writes by_element(AtenCall& c) {
  const Value base = with_an_axis(c.value("self"));
  const int axis = c.axis("dim", base.rank());
  const Value index = with_an_axis(c.value("index"));
  if (ir::product(index.shape()) == 0) {  // Then its shape and dtype may be any.
    const ir::Shape none(base.rank(), 0);
    return {base, axis, c.builder().fill({DType::i64, none}, 0), c.builder().fill({base.dtype(), none}, 0)};
  }
  Value values = c.has("src") ? c.value_as("src", base.dtype()) : scalar(c, "value", base.dtype());
  // Only the corner of `src` that `index` covers is used.
  for (int i = 0; i < std::min(values.rank(), index.rank()); ++i) {
    guard_within(c.builder(), index.extent(i), 0, values.extent(i), "the index's size");
    values = ops::slice(values, i, 0, index.extent(i));
  }
  if (c.has("src"))
    values = ops::assume_shape(with_an_axis(values), index.shape(), "the sizes of src and index");
  return {base, axis, index, ops::broadcast_to(values, index.shape())};
}

// Whole slices, by a vector of indices.
Writes by_slice(AtenCall& c, Value source) {
  const Value base = with_an_axis(c.value("self"));
  const int axis = c.axis("dim", base.rank());
  const Value index = flattened(c.value("index"));
  ir::Shape shape = base.shape();
  ir::Shape along(base.rank(), 1);
  shape[axis] = along[axis] = index.extent(0);
  return {base, axis, ops::broadcast_to(ops::reshape(index, along), shape), ops::broadcast_to(source, shape)};
}

// A primitive can only add or overwrite, and the last write wins. So for the other reductions, these put the
// writes in an order where the last one to each place holds the answer.

Writes with_rows(Writes writes, Value index, Value values) {
  writes.index = ops::transpose(index, writes.axis, -1);
  writes.values = ops::transpose(values, writes.axis, -1);
  return writes;
}

Writes with_extreme_last(const Writes& writes, Op op) {
  const Value values = ops::transpose(writes.values, writes.axis, -1);
  // NaN must come last either way, so floats are negated where others are sorted in reverse.
  const bool negates = op == Op::min && is_float(values.dtype());
  const Value order =
      ops::sorted_positions(negates ? -values : values, values.extent(-1), op == Op::min && !negates);
  return with_rows(writes, picked(ops::transpose(writes.index, writes.axis, -1), order),
                   picked(values, order));
}

Writes with_product_last(const Writes& writes) {
  const Value unsorted = ops::transpose(writes.index, writes.axis, -1);
  const Value order = ops::sorted_positions(unsorted, unsorted.extent(-1), false);
  const Value index = picked(unsorted, order);
  const auto extend = [](Value distance, const Values& products, const Values& indices) -> Values {
    const Value places = places_in_rows(indices[0]);
    const Value exists = distance <= places;
    const Value earlier = ops::select(exists, places - distance, places);
    const Value joins = exists & equals(picked(indices[0], earlier), indices[0]);
    return {ops::select(joins, picked(products[0], earlier) * products[0], products[0])};
  };
  const Value factors = picked(ops::transpose(writes.values, writes.axis, -1), order);
  return with_rows(writes, index, by_doubling(index.extent(-1) - 1, {factors}, {index}, extend)[0]);
}

Value sum(const Writes& writes, bool includes_self) {
  const Value start =
      includes_self ? writes.base : writes.onto(writes.base, ops::like(writes.values, 0), false);
  return writes.onto(start, writes.values, true);
}

Value mean(const Writes& writes, bool includes_self) {
  ops::Builder& builder = writes.base.builder();
  const Value counts = writes.onto(builder.fill({DType::i64, writes.base.shape()}, includes_self ? 1 : 0),
                                   builder.fill({DType::i64}, 1), true);
  const Value total = sum(writes, includes_self);
  const Value divisor = ops::convert(maximum(counts, ops::like(counts, 1)), total.dtype());
  return is_float(total.dtype()) ? total / divisor : ops::floor_divide(total, divisor);
}

Value combined(Writes writes, const std::string& how, bool includes_self) {
  writes.base = ops::widen(writes.base);
  writes.values = ops::widen(writes.values);
  if (how == "sum" || how == "add") return sum(writes, includes_self);
  if (how == "mean") return mean(writes, includes_self);

  const bool multiplies = how == "prod" || how == "multiply";
  require(multiplies || how == "amax" || how == "amin", "reduce='{}' is not supported", escaped(how));
  const Op extreme = how == "amax" ? Op::max : Op::min;
  writes = multiplies ? with_product_last(writes) : with_extreme_last(writes, extreme);
  const Value base = writes.base;
  if (!includes_self) return writes.onto(base, writes.values, false);
  if (multiplies) return base * writes.onto(ops::like(base, 1), writes.values, false);
  return ops::pointwise(extreme, {base, writes.onto(base, writes.values, false)});
}

Value as_self(AtenCall& c, Value result) {
  return ops::reshape(ops::convert(result, c.tensor("self").dtype()), c.tensor("self").shape());
}

// Without a `reduce`, it overwrites.
Results written(AtenCall& c, const Writes& writes) {
  if (!c.has("reduce")) return as_self(c, writes.onto(writes.base, writes.values, false));
  return as_self(c, combined(writes, c.text("reduce", ""), c.flag("include_self", true)));
}

Results index_add(AtenCall& c) {
  Writes writes = by_slice(c, c.value_as("source", c.dtype()));
  if (c.has("alpha") && c.literal("alpha") != 1)
    writes.values = writes.values * scalar(c, "alpha", writes.values.dtype());
  return as_self(c, sum(writes, true));
}

Results index_fill(AtenCall& c) {
  Writes writes = by_slice(c, scalar(c, "value", c.dtype()));
  writes.wraps = true;
  return written(c, writes);
}

Results put(AtenCall& c) {
  const Writes writes{flattened(c.value("self")), 0, flattened(c.value("index")),
                      flattened(c.value("source")), true};
  return as_self(c, writes.onto(writes.base, writes.values, c.flag("accumulate")));
}

// Each true element reads its own from `source`, so nothing needs to be measured.
Results masked_scatter(AtenCall& c) {
  const Values both = ops::broadcast_together({c.value("self"), c.value_as("mask", DType::boolean)});
  const Value mask = flattened(both[1]);
  const Value source = flattened(c.value("source"));
  const Value count = ops::reshape(count_in_rows(mask), {});
  const Value available = c.builder().fill_size({}, source.extent(0));
  ops::add_assertion(count <= available, count, "the source has an element for each true one of the mask");
  const Value turn = minimum(running_count(mask), available) + -1;
  const Value values = picked(never_empty(source, 0), maximum(turn, ops::like(turn, 0)));
  return ops::reshape(ops::select(mask, values, flattened(both[0])), both[0].shape());
}

constexpr Lowering scatter_table[] = {
    {"scatter scatter_reduce", [](AtenCall& c) { return written(c, by_element(c)); }},
    {"scatter_add", [](AtenCall& c) { return as_self(c, sum(by_element(c), true)); }},
    {"index_copy index_reduce",
     [](AtenCall& c) { return written(c, by_slice(c, c.value_as("source", c.dtype()))); }},
    {"index_add", index_add},
    {"index_fill", index_fill},
    {"put", put},
    {"masked_scatter", masked_scatter},
};

}  // namespace

std::span<const Lowering> scatter_lowerings() { return scatter_table; }

}  // namespace wootz::pt2
