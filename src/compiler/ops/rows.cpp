#include "compiler/ops/rows.hpp"

#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::ops {

Value flattened(Value x) { return reshape(x, {product(x.shape())}); }

Value with_an_axis(Value x) { return x.rank() == 0 ? flattened(x) : x; }

Value never_empty(Value x, int axis, Scalar filler) {
  Sizes after(x.rank());
  after[x.axis(axis)] = less(x.extent(axis), 1);
  return pad(x, Sizes(x.rank()), after, filler);
}

Value picked(Value x, Value positions) {
  return x.rank() == 1 ? slices_at(x, 0, positions) : gather(x, select_along_axis(x, -1, positions));
}

Value placed(Value base, Value positions, Value values, bool accumulates) {
  return scatter(base, select_along_axis(base, -1, positions), values, accumulates);
}

Value places_in_rows(Value x) { return broadcast_to(x.builder().iota({x.extent(-1)}), x.shape()); }

Value count_in_rows(Value mask) { return reduce(ScalarOp::add, convert(mask, DType::i64), {-1}, true); }

Value running_count(Value mask) { return scan(ScalarOp::add, convert(mask, DType::i64), -1); }

Value starts_run(Value x) {
  const Value places = places_in_rows(x);
  const Value zero = like(places, 0);
  const Value before = picked(x, maximum(places + -1, zero));
  return pointwise(ScalarOp::bit_or, {equals(places, zero), pointwise(ScalarOp::ne, {x, before})});
}

Values by_doubling(const Size& limit, Values carried, const Values& captured, const DoublingStep& step) {
  // Steps that are written out can fuse and can run on a GPU, but their number must be known.
  constexpr int64_t largest_unrolled = int64_t{1} << 24;
  Builder& builder = carried.front().builder();
  if (const int64_t most = limit.range().max; most <= largest_unrolled) {
    for (int64_t distance = 1; distance <= most; distance *= 2)
      carried = step(builder.fill_integer({DType::i64}, distance), carried, captured);
    return carried;
  }

  const auto is_within = [&](Value distance) { return distance <= distance.builder().fill_size({}, limit); };
  carried.push_back(builder.fill_integer({DType::i64}, 1));
  carried = loop(is_within(carried.back()), carried, captured,
                 [&](Builder& /*body*/, const Values& before, const Values& seen) {
                   Values after = step(before.back(), {before.begin(), before.end() - 1}, seen);
                   after.push_back(before.back() * 2);
                   return Iteration{after, is_within(after.back())};
                 });
  carried.pop_back();
  return carried;
}

}  // namespace wootz::ops
