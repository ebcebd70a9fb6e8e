#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/selection.hpp"

// Operators that turn equal elements into counts, or counts into equal elements.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using ops::Values;
using Op = ir::ScalarOp;

Value tally(Value bins, const Size& count, Value weights) {
  return placed(bins.builder().fill({weights.dtype(), {count}}, 0), bins, weights, true);
}

Results bincount(AtenCall& c) {
  const Value bins = c.value("self");
  const Value needed = ops::reduce(Op::max, ops::convert(bins, DType::i64), {0}, false) + 1;
  const Size count =
      c.symbols().measure(maximum(needed, c.builder().fill_size({}, c.size("minlength", 0))), {.min = 0});
  if (!c.has("weights")) return tally(bins, count, c.builder().fill({DType::i64}, 1));
  return tally(bins, count,
               c.value_as("weights", c.tensor("weights").dtype() == DType::f32 ? DType::f32 : DType::f64));
}

// Each class is looked up first, so that one out of range is an error.
Results one_hot(AtenCall& c) {
  const Value x = c.value("self");
  const Size count = c.size("num_classes");
  c.builder().guard(ir::less(0, count), "num_classes is positive");
  const Value classes = c.builder().iota({count});
  return ops::convert(equals(ops::unsqueeze(picked(classes, x), -1), classes), c.dtype());
}

// 0, 1, 2..., each as often as the vector `repeats` says. They sum to `total`.
Value repeated_positions(Value repeats, const Size& total) {
  ops::Builder& builder = repeats.builder();
  const Value ends = tally(ops::scan(Op::add, repeats, 0), total + 1, builder.fill({DType::i64}, 1));
  return ops::scan(Op::add, ops::slice(ends, 0, 0, total), 0);
}

Value repeated_positions(AtenCall& c, Value repeats) {
  const Value smallest = ops::reduce(Op::min, repeats, {0}, false);
  ops::add_assertion(ops::like(smallest, 0) <= smallest, smallest, "no number of repeats is negative");
  const Value total = ops::reduce(Op::add, repeats, {0}, false);
  if (!c.has("output_size")) return repeated_positions(repeats, c.symbols().measure(total, {.min = 0}));
  ops::add_assertion(equals(total, c.builder().fill_size({}, c.size("output_size"))), total,
                     "the repeats sum to output_size");
  return repeated_positions(repeats, c.size("output_size"));
}

Results repeat_by_counts(AtenCall& c) {
  const Value x = c.has("dim") ? with_an_axis(c.value("self")) : flattened(c.value("self"));
  const int axis = c.axis("dim", x.rank(), 0);
  const Value repeats = ops::broadcast_to(c.value_as("repeats", DType::i64), {x.extent(axis)});
  return ops::slices_at(x, axis, repeated_positions(c, repeats));
}

template <bool upper>
Results triangle_indices(AtenCall& c) {
  require(c.result_meta().sizes.size() == 2, "the archive is damaged: the result is not a matrix");
  const Value columns = c.builder().fill_size({}, c.size("col"));
  const Value diagonal = c.builder().iota({c.size("row")}) + c.builder().fill_size({}, c.size("offset", 0));
  const Value edge = minimum(maximum(upper ? diagonal : diagonal + 1, ops::like(diagonal, 0)), columns);
  const Value lengths = upper ? columns - edge : edge;
  const Value row = repeated_positions(lengths, c.type().shape[1]);
  // Counted back from the end of its row.
  const Value column =
      places_in_rows(row) + picked((upper ? columns : edge) - ops::scan(Op::add, lengths, 0), row);
  return ops::convert(ops::concat({ops::unsqueeze(row, 0), ops::unsqueeze(column, 0)}, 0), c.dtype());
}

// The order of the columns of a matrix, with the first row deciding first: a stable sort by each row in turn.
Value lexicographic_order(Value keys) {
  ops::Builder& builder = keys.builder();
  const Size& count = keys.extent(1);
  if (keys.extent(0) == 1) return ops::sorted_positions(flattened(keys), count, false);
  const auto sort_by_row = [&](ops::Builder& /*body*/, const Values& carried, const Values& seen) {
    const Value row = carried[1] + -1;
    const Value key = ops::gather(seen[0], ops::select_by_index(seen[0], 0, {row, carried[0]}, false));
    return ops::Iteration{{picked(carried[0], ops::sorted_positions(key, count, false)), row},
                          ops::convert(row, DType::boolean)};
  };
  const Value rows = builder.fill_size({}, keys.extent(0));
  return ops::loop(ops::convert(rows, DType::boolean), {builder.iota({count}), rows}, {keys}, sort_by_row)[0];
}

// The distinct elements or slices, which of them each of the input is, and how often each occurs.
template <bool sorts>
Results unique(AtenCall& c) {
  c.ignore({"sorted", "return_inverse", "return_counts"});
  const Value self = c.value("self");
  const Value x = c.has("dim") ? with_an_axis(self) : flattened(self);
  const int axis = c.axis("dim", x.rank(), 0);
  require(std::ssize(c.result_meta().sizes) == x.rank(),
          "PyTorch exported a wrong shape for it; count `dim` from the start");
  ir::Shape others = x.shape();
  others.erase(others.begin() + axis);
  const Value keys =
      ops::reshape(ops::transpose(ops::unsqueeze(x, -1), axis, -1), {ir::product(others), x.extent(axis)});

  const Value order = sorts ? lexicographic_order(keys) : c.builder().iota({x.extent(axis)});
  const Value in_order = sorts ? ops::slices_at(keys, 1, order) : keys;
  const Value is_first = ops::reduce(Op::max, starts_run(in_order), {0}, false);
  const Value firsts = picked(order, true_positions(c, is_first));
  const Value groups = running_count(is_first) + -1;
  const Value inverse = sorts ? placed(c.builder().undefined(groups.type()), order, groups, false) : groups;
  Values results = {ops::slices_at(x, axis, firsts),
                    c.has("dim") ? inverse : ops::reshape(inverse, self.shape()),
                    tally(groups, firsts.extent(0), c.builder().fill({DType::i64}, 1))};

  // PyTorch gives those that nobody asked for as empty vectors.
  for (size_t i = 1; i < std::min(results.size(), c.node().outputs.size()); ++i) {
    const std::vector<SymInt>& sizes = c.scope().meta(c.node().outputs[i].name).sizes;
    if (sizes.size() == 1 && sizes[0].expression.empty() && sizes[0].value == 0)
      results[i] = c.builder().fill({DType::i64, {0}}, 0);
  }
  return results;
}

constexpr Lowering counting_table[] = {
    {"bincount", bincount},
    {"one_hot", one_hot},
    {"repeat_interleave.Tensor",
     [](AtenCall& c) {
       return ops::convert(repeated_positions(c, c.value_as("repeats", DType::i64)), c.dtype());
     }},
    {"repeat_interleave.self_Tensor", repeat_by_counts},
    {"tril_indices", triangle_indices<false>},
    {"triu_indices", triangle_indices<true>},
    {"_unique _unique2 unique_dim", unique<true>},
    {"unique_consecutive unique_dim_consecutive", unique<false>},
};

}  // namespace

std::span<const Lowering> counting_lowerings() { return counting_table; }

}  // namespace wootz::pt2
