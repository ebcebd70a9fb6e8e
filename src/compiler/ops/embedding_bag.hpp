#pragma once

#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"

// Looks rows up in a table, and combines those of each bag.
namespace wootz::ops {
namespace detail {

// Both are [bags, the length of the longest].
struct Bags {
  Value places;  // In `indices`.
  Value is_filled;
};

inline Bags bags_of(Value bounds, const Size& count, bool has_last_offset) {
  require(bounds.rank() == 1, "`offsets` is not a vector");
  Builder& builder = bounds.builder();
  const Value zero = builder.fill_size({}, 0);
  const Value end = builder.fill_size({1}, count);
  if (!has_last_offset) bounds = concat({bounds, end}, 0);
  const Size bags = bounds.extent(0) - 1;
  const Value starts = slice(bounds, 0, 0, bags);
  const Value lengths = slice(bounds, 0, 1, bags) - starts;
  const auto all = [](Value truths) { return reduce(ScalarOp::min, truths, {0}, false); };
  const Value are_ordered =
      all(zero <= lengths) * all(bounds <= end) * all(equals(slice(starts, 0, 0, min(bags, 1)), zero));
  add_assertion(are_ordered, {},
                "the offsets of embedding_bag start at 0, never fall, and stay within the indices");

  const Value longest = maximum(reduce(ScalarOp::max, lengths, {0}, false), zero);
  const Size width = measure(select(are_ordered, longest, zero), {0, count.range().max});
  const Value steps = iota_along(builder, width, 1, 2);
  const Value is_filled = steps < unsqueeze(lengths, 1);
  return {select(is_filled, unsqueeze(starts, 1) + steps, zero), is_filled};
}

// PyTorch keeps a NaN only if it is the first of its bag.
inline Value largest_in_bags(Value rows, const Bags& bags) {
  const Value counted = scan(ScalarOp::add, convert(bags.is_filled, DType::i64), 1);
  const Value is_first = unsqueeze(equals(counted, 1), 2);
  const Value competes = unsqueeze(bags.is_filled, 2) * (is_first + equals(rows, rows));
  const Value maxima = reduce(ScalarOp::max, select(competes, rows, like(rows, -HUGE_VAL)), {1}, false);
  return select(reduce(ScalarOp::max, bags.is_filled, {1}, true), maxima, like(maxima, 0));
}

}  // namespace detail

enum class BagMode : uint8_t { sum, mean, max };

struct BagOptions {
  BagMode mode = BagMode::sum;
  bool has_last_offset = false;       // The offsets also say where the last bag ends.
  std::optional<Size> padding_index;  // This row of the table is in no bag.
  OptionalValue weights;              // One for each index.
};

// [bags, width] from a table of [rows, width]. The bags are the stretches of the int64 vector `indices` that
// start at the int64 `offsets`. An empty bag gives zeros.
inline Value embedding_bag(Value table, Value indices, Value offsets, const BagOptions& options) {
  require(table.rank() == 2 && indices.rank() == 1, "it cannot look {} up in {}", indices.type(),
          table.type());
  detail::Bags bags = detail::bags_of(offsets, indices.extent(0), options.has_last_offset);
  const Value chosen = slices_at(indices, 0, bags.places);
  if (options.padding_index) {
    const Value padding = table.builder().fill_size({}, *options.padding_index);
    bags.is_filled = bags.is_filled * pointwise(ScalarOp::ne, {chosen, padding});
  }
  Value rows = widen(slices_at(table, 0, chosen));
  if (options.weights)
    rows = rows * unsqueeze(slices_at(convert(*options.weights, rows.dtype()), 0, bags.places), 2);

  if (options.mode == BagMode::max) return convert(detail::largest_in_bags(rows, bags), table.dtype());
  const Value sums = reduce(ScalarOp::add, select(unsqueeze(bags.is_filled, 2), rows, 0), {1}, false);
  if (options.mode == BagMode::sum) return convert(sums, table.dtype());
  const Value counts = reduce(ScalarOp::add, convert(bags.is_filled, sums.dtype()), {1}, true);
  return convert(sums / maximum(counts, like(counts, 1)), table.dtype());
}

}  // namespace wootz::ops
