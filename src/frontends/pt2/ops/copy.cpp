#include "base/error.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that rearrange elements into a new tensor. A new tensor is only a new storage for a value, so a
// plain copy adds nothing to the graph.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

Value filled_with(AtenCall& c, AtenCall::Name source) {
  return ops::broadcast_to(c.value_as(source, c.dtype()), c.tensor("self").shape());
}

Results fill(AtenCall& c) {
  if (c.argument("value").kind == Argument::Kind::tensor) return filled_with(c, "value");
  const Shape& shape = c.tensor("self").shape();
  return ops::broadcast_to(fill_value(c, "value", {c.dtype(), shape}), shape);
}

Results cat(AtenCall& c) {
  const auto rank = static_cast<int>(c.result_meta().sizes.size());
  return concatenated(c.values("tensors"), c.axis("dim", rank, 0), c.dtype());
}

Results stack(AtenCall& c) {
  std::vector<Value> parts = c.values("tensors");
  const int axis = c.axis("dim", parts[0].rank() + 1, 0);
  for (Value& part : parts) part = ops::unsqueeze(ops::convert(part, c.dtype()), axis);
  return ops::concat(parts, axis);
}

Results flip(AtenCall& c) {
  Value x = c.value("self");
  for (const int axis : c.axes("dims", x.rank())) x = mirrored(x, axis);
  return x;
}

Results roll(AtenCall& c) {
  const Value self = c.value("self");
  const std::vector<Size> shifts = c.sizes("shifts");
  std::vector<int> axes;  // One may come twice.
  for (const int64_t axis : c.integers("dims")) axes.push_back(self.axis(static_cast<int>(axis)));
  Value x = axes.empty() ? flattened(self) : self;
  if (axes.empty()) axes = {0};
  require(axes.size() == shifts.size(), "`shifts` and `dims` differ in length");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size moved = ir::remainder(shifts[i], ir::max(x.extent(axes[i]), 1));
    const Size kept = x.extent(axes[i]) - moved;
    x = ops::concat({ops::slice(x, axes[i], kept, moved), ops::slice(x, axes[i], 0, kept)}, axes[i]);
  }
  return ops::reshape(x, self.shape());
}

// Repeats the whole of an axis, or each of its elements in turn.
Value repeated(Value x, int axis, const Size& count, bool each) {
  if (count == 1) return x;

  const int new_axis = each ? axis + 1 : axis;
  Shape spread = x.shape();
  spread.insert(spread.begin() + new_axis, count);
  Shape merged = x.shape();
  merged[axis] = merged[axis] * count;
  return ops::reshape(ops::broadcast_to(ops::unsqueeze(x, new_axis), spread), merged);
}

Value tiled(Value x, const std::vector<Size>& counts) {
  const auto count = static_cast<int>(counts.size());
  while (x.rank() < count) x = ops::unsqueeze(x, 0);
  for (int i = 0; i < count; ++i) x = repeated(x, x.rank() - count + i, counts[i], false);
  return x;
}

Results repeat_interleave(AtenCall& c) {
  c.ignore({"output_size"});
  Value x = c.value("self");
  if (!c.has("dim") || x.rank() == 0) x = flattened(x);
  return repeated(x, c.axis("dim", x.rank(), 0), c.size("repeats"), true);
}

template <bool upper>
Results triangle(AtenCall& c) {
  const Value x = c.value("self");
  const Value rows = positions(c.builder(), x.extent(-2), 0, 2);
  const Value columns = positions(c.builder(), x.extent(-1), 1, 2);
  // Past the last column all diagonals are alike, and the sum cannot overflow.
  const Value offset = c.has("diagonal") ? c.value_as("diagonal", DType::i64) : c.builder().fill_size({}, 0);
  const Value diagonal =
      rows + ops::pointwise(ir::ScalarOp::min, {offset, c.builder().fill_size({}, x.extent(-1))});
  const Value kept =
      ops::pointwise(ir::ScalarOp::le, {upper ? diagonal : columns, upper ? columns : diagonal});
  return ops::select(kept, x, ops::like(x, 0));
}

// A copy of `self`, with `src` written through a view of it.
template <Tensor (*view)(AtenCall&, const Tensor&)>
Results scatter_into(AtenCall& c) {
  const Tensor copy(c.value("self"));
  copy.record_strides(c.meta("self"));
  view(c, copy).write(c.value("src"));
  return copy.read();
}

constexpr Lowering copy_table[] = {
    {"clone _to_copy lift_fresh_copy _conj_physical",
     [](AtenCall& c) { return c.value_as("self", c.dtype()); }},
    {"copy", [](AtenCall& c) { return filled_with(c, "src"); }},
    {"fill", fill},
    {"cat concat concatenate", cat},
    {"stack", stack},
    {"flip", flip},
    {"roll", roll},
    {"repeat", [](AtenCall& c) { return tiled(c.value("self"), c.sizes("repeats")); }},
    {"tile", [](AtenCall& c) { return tiled(c.value("self"), c.sizes("dims")); }},
    {"repeat_interleave.self_int", repeat_interleave},
    {"tril", triangle<false>},
    {"triu", triangle<true>},
    {"slice_scatter", scatter_into<sliced>},
    {"select_scatter", scatter_into<selected>},
    {"diagonal_scatter", scatter_into<diagonal>},
    {"as_strided_scatter", scatter_into<strided>},
};

}  // namespace

std::span<const Lowering> copy_lowerings() { return copy_table; }

}  // namespace wootz::pt2
