#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using Op = ir::ScalarOp;

// PyTorch's numbers for `mode`.
constexpr int64_t sum_mode = 0;
constexpr int64_t max_mode = 2;

// Both are [bags, the length of the longest].
struct Bags {
  Value places;  // In `indices`.
  Value is_filled;
};

Bags bags_of(AtenCall& c, const Size& count) {
  Value bounds = c.value_as("offsets", DType::i64);
  require(bounds.rank() == 1, "`offsets` is not a vector");
  const Value zero = c.builder().fill_size({}, 0);
  const Value end = c.builder().fill_size({1}, count);
  if (!c.flag("include_last_offset")) bounds = ops::concat({bounds, end}, 0);
  const Size bags = bounds.extent(0) - 1;
  const Value starts = ops::slice(bounds, 0, 0, bags);
  const Value lengths = ops::slice(bounds, 0, 1, bags) - starts;
  const Value are_ordered =
      ops::reduce(Op::min, zero <= lengths, {0}, false) * ops::reduce(Op::min, bounds <= end, {0}, false) *
      ops::reduce(Op::min, equals(ops::slice(starts, 0, 0, ir::min(bags, 1)), zero), {0}, false);
  ops::add_assertion(are_ordered, {},
                     "the offsets of embedding_bag start at 0, never fall, and stay within the indices");

  const Value longest = maximum(ops::reduce(Op::max, lengths, {0}, false), zero);
  const Size width = c.symbols().measure(ops::select(are_ordered, longest, zero), {0, count.range().max});
  const Value steps = positions(c.builder(), width, 1, 2);
  const Value is_filled = steps < ops::unsqueeze(lengths, 1);
  return {ops::select(is_filled, ops::unsqueeze(starts, 1) + steps, zero), is_filled};
}

// PyTorch keeps a NaN only if it is the first of its bag.
Value largest(Value rows, const Bags& bags) {
  const Value counted = ops::scan(Op::add, ops::convert(bags.is_filled, DType::i64), 1);
  const Value is_first = ops::unsqueeze(equals(counted, 1), 2);
  const Value competes = ops::unsqueeze(bags.is_filled, 2) * (is_first + equals(rows, rows));
  const Value maxima =
      ops::reduce(Op::max, ops::select(competes, rows, ops::like(rows, -HUGE_VAL)), {1}, false);
  return ops::select(ops::reduce(Op::max, bags.is_filled, {1}, true), maxima, ops::like(maxima, 0));
}

// The other results serve only a backward pass.
Results embedding_bag(AtenCall& c) {
  c.ignore({"scale_grad_by_freq", "sparse"});
  const Value weight = c.value("weight");
  const Value indices = c.value_as("indices", DType::i64);
  require(weight.rank() == 2 && indices.rank() == 1, "it cannot look {} up in {}", indices.type(),
          weight.type());
  Bags bags = bags_of(c, indices.extent(0));
  const Value chosen = ops::slices_at(indices, 0, bags.places);
  if (c.has("padding_idx")) {
    // The underscored forms say "none" with -1, and the public one counts from the end.
    const Size given = c.size("padding_idx");
    const bool wraps = !c.node().target.starts_with("aten._");
    const Size padding = wraps ? given + ir::less(given, 0) * weight.extent(0) : given;
    bags.is_filled = bags.is_filled * ops::pointwise(Op::ne, {chosen, c.builder().fill_size({}, padding)});
  }

  Value rows = ops::widen(ops::slices_at(weight, 0, chosen));
  if (c.has("per_sample_weights"))
    rows = rows *
           ops::unsqueeze(ops::slices_at(c.value_as("per_sample_weights", rows.dtype()), 0, bags.places), 2);
  const int64_t mode = c.integer("mode", sum_mode);
  if (mode == max_mode) return ops::convert(largest(rows, bags), c.dtype());
  const Value sums = ops::reduce(
      Op::add, ops::select(ops::unsqueeze(bags.is_filled, 2), rows, ops::like(rows, 0)), {1}, false);
  if (mode == sum_mode) return ops::convert(sums, c.dtype());
  const Value counts = ops::reduce(Op::add, ops::convert(bags.is_filled, sums.dtype()), {1}, true);
  return ops::convert(sums / maximum(counts, ops::like(counts, 1)), c.dtype());
}

constexpr Lowering embedding_bag_table[] = {
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag},
};

}  // namespace

std::span<const Lowering> embedding_bag_lowerings() { return embedding_bag_table; }

}  // namespace wootz::pt2
