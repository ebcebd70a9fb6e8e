#include "compiler/ops/search.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/rows.hpp"
#include "frontends/pt2/lowering.hpp"

// Operators that find each element's place among others.

namespace wootz::pt2 {
namespace {

using ops::Value;

Results search(AtenCall& c, AtenCall::Name sequence_name) {
  c.ignore({"out_int32"});
  const DType dtype = c.promoted({sequence_name, "self"});
  Value sequence = c.value_as(sequence_name, dtype);
  if (c.has("sorter")) sequence = ops::picked(sequence, c.value("sorter"));
  const bool right = c.text("side", c.flag("right") ? "right" : "left") == "right";
  return ops::convert(ops::search_sorted(sequence, c.value_as("self", dtype), right), c.dtype());
}

// A lone element wraps or rounds to the dtype of a small set. PyTorch widens a larger set instead, which then
// cannot hold what its own dtype could not.
Value is_lost(AtenCall& c, AtenCall::Name element, Value set) {
  constexpr int64_t smallest_widened = 10;
  const DType widest = is_float(set.dtype()) ? DType::f64 : DType::i64;
  const Value is_widened =
      ops::size_as(c.builder(), ir::less_equal(smallest_widened, set.extent(0)), DType::boolean);
  return is_widened & ~equals(convert(c.value_as(element, set.dtype()), widest), c.value_as(element, widest));
}

Results isin(AtenCall& c) {
  c.ignore({"assume_unique"});
  const AtenCall::Name elements = c.has("elements") ? "elements" : "element";
  const AtenCall::Name set = c.has("test_elements") ? "test_elements" : "test_element";
  const DType dtype = c.promoted({elements, set});
  const Value candidates = ops::flattened(c.value_as(set, dtype));
  Value found = ops::is_among(c.value_as(elements, dtype), candidates);
  if (found.rank() == 0) found = found & ~is_lost(c, elements, candidates);
  return c.flag("invert") ? ~found : found;
}

constexpr Lowering search_table[] = {
    {"searchsorted", [](AtenCall& c) { return search(c, "sorted_sequence"); }},
    {"bucketize", [](AtenCall& c) { return search(c, "boundaries"); }},
    {"isin", isin},
};

}  // namespace

std::span<const Lowering> search_lowerings() { return search_table; }

}  // namespace wootz::pt2
