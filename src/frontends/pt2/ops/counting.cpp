#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/counting.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that turn equal elements into counts, or counts into equal elements.

namespace wootz::pt2 {
namespace {

using ir::Size;
using ops::Value;
using ops::Values;

Results bincount(AtenCall& c) {
  const Value bins = c.value("self");
  const Size fewest = c.size("minlength", 0);
  if (!c.has("weights")) return ops::bin_count(bins, c.builder().fill({DType::i64}, 1), fewest);
  const DType dtype = c.tensor("weights").dtype() == DType::f32 ? DType::f32 : DType::f64;
  return ops::bin_count(bins, c.value_as("weights", dtype), fewest);
}

Results histc(AtenCall& c) {
  const Value x = c.value_as("self", is_float(c.dtype()) ? c.dtype() : DType::f64);
  const auto edge = [&](AtenCall::Name name) { return real_within(c, name, x.dtype(), 0); };
  return ops::convert(ops::histogram(x, c.integer("bins", 100), edge("min"), edge("max")), c.dtype());
}

Results one_hot(AtenCall& c) {
  return ops::convert(ops::one_hot(c.value("self"), c.size("num_classes")), c.dtype());
}

Value repeated_positions(AtenCall& c, Value repeats) {
  return ops::repeated_positions(repeats,
                                 c.has("output_size") ? std::optional(c.size("output_size")) : std::nullopt);
}

Results repeat_by_counts(AtenCall& c) {
  const Value x = c.has("dim") ? ops::with_an_axis(c.value("self")) : ops::flattened(c.value("self"));
  const int axis = c.axis("dim", x.rank(), 0);
  const Value repeats = ops::broadcast_to(c.value_as("repeats", DType::i64), {x.extent(axis)});
  return ops::slices_at(x, axis, repeated_positions(c, repeats));
}

template <ops::Triangle side>
Results triangle_indices(AtenCall& c) {
  require(c.result_meta().sizes.size() == 2, "the archive is damaged: the result is not a matrix");
  return ops::convert(ops::triangle_indices(c.builder(), {c.size("row"), c.size("col")}, side,
                                            c.size("offset", 0), c.type().shape[1]),
                      c.dtype());
}

template <bool sorts>
Results unique(AtenCall& c) {
  c.ignore({"sorted", "return_inverse", "return_counts"});
  const Value self = c.value("self");
  const Value x = c.has("dim") ? ops::with_an_axis(self) : ops::flattened(self);
  const int axis = c.axis("dim", x.rank(), 0);
  require(std::ssize(c.result_meta().sizes) == x.rank(),
          "PyTorch exported a wrong shape for it; count `dim` from the start");
  const auto [slices, inverse, counts, firsts] = ops::unique(x, axis, sorts);
  Values results = {slices, c.has("dim") ? inverse : ops::reshape(inverse, self.shape()), counts};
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
    {"histc", histc},
    {"one_hot", one_hot},
    {"repeat_interleave.Tensor",
     [](AtenCall& c) {
       return ops::convert(repeated_positions(c, c.value_as("repeats", DType::i64)), c.dtype());
     }},
    {"repeat_interleave.self_Tensor", repeat_by_counts},
    {"tril_indices", triangle_indices<ops::Triangle::lower>},
    {"triu_indices", triangle_indices<ops::Triangle::upper>},
    {"_unique _unique2 unique_dim", unique<true>},
    {"unique_consecutive unique_dim_consecutive", unique<false>},
};

}  // namespace

std::span<const Lowering> counting_lowerings() { return counting_table; }

}  // namespace wootz::pt2
