#include <cmath>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that find each element's place among others.

namespace wootz::pt2 {
namespace {

using ops::Value;
using ops::Values;
using Op = ir::ScalarOp;

// The first position in each row of `sequence` whose element is `too_far` for the wanted one, or else the
// row's length. It probes where PyTorch does, so the two agree even if the row is not in order.
Value bisect(Value sequence, Value wanted, Value (*too_far)(Value element, Value wanted)) {
  ops::Builder& builder = sequence.builder();
  const ir::Size& length = sequence.extent(-1);
  const auto halve = [&](Value /*distance*/, const Values& bounds, const Values& seen) -> Values {
    const Value low = bounds[0];
    const Value high = bounds[1];
    const Value middle = (low + high) / ops::like(low, 2);
    const Value is_open = low < high;
    const Value goes_left =
        too_far(picked(seen[0], ops::select(is_open, middle, ops::like(low, 0))), seen[1]);
    return {ops::select(goes_left, low, minimum(middle + 1, high)), ops::select(goes_left, middle, high)};
  };
  const Values bounds = {builder.fill_size(wanted.shape(), 0), builder.fill_size(wanted.shape(), length)};
  return by_doubling(length, bounds, {never_empty(sequence, -1), wanted}, halve)[0];
}

Value is_above(Value element, Value wanted) { return wanted < element; }
Value is_at_least(Value element, Value wanted) { return wanted <= element; }
Value is_not_below(Value element, Value wanted) { return ~(element < wanted); }

Results search(AtenCall& c, AtenCall::Name sequence_name) {
  c.ignore({"out_int32"});
  const DType dtype = c.promoted({sequence_name, "self"});
  Value sequence = c.value_as(sequence_name, dtype);
  if (c.has("sorter")) sequence = picked(sequence, c.value("sorter"));
  const bool right = c.text("side", c.flag("right") ? "right" : "left") == "right";
  return ops::convert(bisect(sequence, c.value_as("self", dtype), right ? is_above : is_at_least), c.dtype());
}

Value is_among(Value x, Value set) {
  // Up to here, comparing with each is quicker than sorting them.
  constexpr int64_t few = 64;
  const ir::Size& count = set.extent(0);
  if (ir::always(ir::max(ir::less_equal(count, few), ir::less_equal(ir::product(x.shape()), few))))
    return ops::reduce(Op::max, equals(ops::unsqueeze(x, -1), set), {-1}, false);

  const Value sorted = picked(set, ops::sorted_positions(set, count, false));
  const Value place = bisect(sorted, x, is_not_below);
  const Value exists = place < x.builder().fill_size({}, count);
  const Value found = picked(never_empty(sorted, 0), ops::select(exists, place, ops::like(place, 0)));
  return exists & equals(found, x);
}

// A lone element wraps or rounds to the dtype of a small set. PyTorch widens a larger set instead, which then
// cannot hold what its own dtype could not.
Value is_lost(AtenCall& c, AtenCall::Name element, Value set) {
  constexpr int64_t smallest_widened = 10;
  const DType widest = is_float(set.dtype()) ? DType::f64 : DType::i64;
  const Value is_widened =
      convert(c.builder().fill_size({}, ir::less_equal(smallest_widened, set.extent(0))), DType::boolean);
  return is_widened & ~equals(convert(c.value_as(element, set.dtype()), widest), c.value_as(element, widest));
}

Results isin(AtenCall& c) {
  c.ignore({"assume_unique"});
  const AtenCall::Name elements = c.has("elements") ? "elements" : "element";
  const AtenCall::Name set = c.has("test_elements") ? "test_elements" : "test_element";
  const DType dtype = c.promoted({elements, set});
  const Value candidates = flattened(c.value_as(set, dtype));
  Value found = is_among(c.value_as(elements, dtype), candidates);
  if (found.rank() == 0) found = found & ~is_lost(c, elements, candidates);
  return c.flag("invert") ? ~found : found;
}

// The outer edges of a histogram. Equal ones ask for those of the data.
std::pair<Value, Value> edges(AtenCall& c, Value x) {
  Value low = c.builder().fill({x.dtype()}, real_within(c, "min", x.dtype(), 0));
  Value high = c.builder().fill({x.dtype()}, real_within(c, "max", x.dtype(), 0));
  if (c.real("min", 0) != c.real("max", 0)) {
    require(c.real("min", 0) < c.real("max", 0) && std::isfinite(c.real("max", 0) - c.real("min", 0)),
            "min and max must be finite and in order");
    return {low, high};
  }
  const Value has_data = ops::convert(c.builder().fill_size({}, x.extent(0)), DType::boolean);
  low = ops::select(has_data, ops::reduce(Op::min, x, {0}, false), low);
  high = ops::select(has_data, ops::reduce(Op::max, x, {0}, false), high);
  ops::add_assertion(ops::pointwise(Op::eq, {low - low, high - high}), std::nullopt,
                     "the range of a histogram is finite");
  const Value margin = ops::convert(equals(low, high), x.dtype());
  return {low - margin, high + margin};
}

Results histc(AtenCall& c) {
  const Value x = flattened(c.value_as("self", is_float(c.dtype()) ? c.dtype() : DType::f64));
  const int64_t bins = c.integer("bins", 100);
  require(bins > 0, "there must be at least one bin");
  const auto [low, high] = edges(c, x);
  const Value counts = ops::pointwise(Op::bit_and, {is_at_least(x, low), is_at_least(high, x)});
  const Value bin = ops::convert((x - low) * static_cast<double>(bins) / (high - low), DType::i64);
  const Value existing_bin = maximum(minimum(bin, c.builder().fill_size({}, bins - 1)), ops::like(bin, 0));
  const Value zeros = c.builder().fill({DType::i64, {bins}}, 0);
  return ops::convert(placed(zeros, existing_bin, ops::convert(counts, DType::i64), true), c.dtype());
}

constexpr Lowering search_table[] = {
    {"searchsorted", [](AtenCall& c) { return search(c, "sorted_sequence"); }},
    {"bucketize", [](AtenCall& c) { return search(c, "boundaries"); }},
    {"isin", isin},
    {"histc", histc},
};

}  // namespace

std::span<const Lowering> search_lowerings() { return search_table; }

}  // namespace wootz::pt2
