#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that rearrange elements into a new tensor. A new tensor is only a new storage for a value, so a
// plain copy adds nothing to the graph.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ir::Sizes;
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
  const std::vector<Value> parts = c.values_as("tensors", c.dtype());
  return ops::stack(parts, c.axis("dim", parts[0].rank() + 1, 0));
}

Results flip(AtenCall& c) {
  Value x = c.value("self");
  for (const int axis : c.axes("dims", x.rank())) x = ops::flip(x, axis);
  return x;
}

Results roll(AtenCall& c) {
  const Value self = c.value("self");
  const Sizes shifts = c.sizes("shifts");
  std::vector<int64_t> axes = c.integers("dims");  // One may come twice.
  Value x = axes.empty() ? ops::flattened(self) : self;
  if (axes.empty()) axes = {0};
  require(axes.size() == shifts.size(), "`shifts` and `dims` differ in length");
  for (size_t i = 0; i < axes.size(); ++i) x = ops::roll(x, static_cast<int>(axes[i]), shifts[i]);
  return ops::reshape(x, self.shape());
}

Results repeat_interleave(AtenCall& c) {
  c.ignore({"output_size"});
  Value x = c.value("self");
  if (!c.has("dim") || x.rank() == 0) x = ops::flattened(x);
  return ops::repeat_each(x, c.axis("dim", x.rank(), 0), c.size("repeats"));
}

template <ops::Triangle side>
Results triangle(AtenCall& c) {
  const Value x = c.value("self");
  return ops::triangle(x, side,
                       c.has("diagonal") ? c.value_as("diagonal", DType::i64) : c.builder().fill_size({}, 0));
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
    {"repeat", [](AtenCall& c) { return ops::tile(c.value("self"), c.sizes("repeats")); }},
    {"tile", [](AtenCall& c) { return ops::tile(c.value("self"), c.sizes("dims")); }},
    {"repeat_interleave.self_int", repeat_interleave},
    {"tril", triangle<ops::Triangle::lower>},
    {"triu", triangle<ops::Triangle::upper>},
    {"slice_scatter", scatter_into<sliced>},
    {"select_scatter", scatter_into<selected>},
    {"diagonal_scatter", scatter_into<diagonal>},
    {"as_strided_scatter", scatter_into<strided>},
};

}  // namespace

std::span<const Lowering> copy_lowerings() { return copy_table; }

}  // namespace wootz::pt2
