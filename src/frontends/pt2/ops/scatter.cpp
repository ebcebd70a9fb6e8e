#include "compiler/ops/scatter.hpp"
#include "compiler/ops/indexing.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that write, or combine, at positions along one axis.

namespace wootz::pt2 {
namespace {

using ops::Value;

ops::Writes by_element(AtenCall& c) {
  const Value base = c.value("self");
  const Value values =
      c.has("src") ? ops::with_an_axis(c.value_as("src", base.dtype())) : scalar(c, "value", base.dtype());
  return ops::element_writes(base, c.axis("dim", base.rank()), c.value("index"), values);
}

ops::Writes by_slice(AtenCall& c, Value source) {
  const Value base = c.value("self");
  return ops::slice_writes(base, c.axis("dim", base.rank()), c.value("index"), source);
}

// A primitive can only add or overwrite, and the last write wins. So for the other reductions, these put the
// writes in an order where the last one to each place holds the answer.

Value as_self(AtenCall& c, Value result) {
  return ops::reshape(ops::convert(result, c.tensor("self").dtype()), c.tensor("self").shape());
}

// Without a `reduce`, it overwrites.
Results written(AtenCall& c, const ops::Writes& writes) {
  using enum ops::Combination;
  if (!c.has("reduce")) return as_self(c, writes.applied(false));
  const auto how = c.named<ops::Combination>("reduce", {{"sum", sum},
                                                        {"add", sum},
                                                        {"mean", mean},
                                                        {"prod", product},
                                                        {"multiply", product},
                                                        {"amin", min},
                                                        {"amax", max}});
  return as_self(c, ops::scatter_reduce(writes, how, c.flag("include_self", true)));
}

Results index_add(AtenCall& c) {
  ops::Writes writes = by_slice(c, c.value_as("source", c.dtype()));
  if (c.has("alpha") && c.literal("alpha") != 1)
    writes.values = writes.values * scalar(c, "alpha", writes.values.dtype());
  return as_self(c, writes.applied(true));
}

Results index_fill(AtenCall& c) {
  ops::Writes writes = by_slice(c, scalar(c, "value", c.dtype()));
  writes.wraps = true;
  return written(c, writes);
}

Results put(AtenCall& c) {
  const auto flat = [&](AtenCall::Name name) { return ops::flattened(c.value(name)); };
  const ops::Writes writes{
      .base = flat("self"), .index = flat("index"), .values = flat("source"), .wraps = true};
  return as_self(c, writes.applied(c.flag("accumulate")));
}

Results masked_scatter(AtenCall& c) {
  return ops::masked_scatter(c.value("self"), c.value_as("mask", DType::boolean), c.value("source"));
}

constexpr Lowering scatter_table[] = {
    {"scatter scatter_reduce", [](AtenCall& c) { return written(c, by_element(c)); }},
    {"scatter_add", [](AtenCall& c) { return as_self(c, by_element(c).applied(true)); }},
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
