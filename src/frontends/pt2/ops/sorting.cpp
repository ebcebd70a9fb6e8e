#include "compiler/ops/sorting.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// Sorts, and the statistics of a sorted axis. Equal elements keep their order, also where PyTorch leaves that
// open.

namespace wootz::pt2 {
namespace {

using ops::Value;

int sorted_axis(AtenCall& c, int fallback = -1) { return c.axis("dim", c.tensor("self").rank(), fallback); }

std::vector<Value> in_recorded_shape(AtenCall& c, const ops::ValuesAndIndices& results) {
  c.ignore({"keepdim"});
  return {ops::reshape(results.values, c.type().shape), ops::reshape(results.indices, c.type().shape)};
}

std::vector<Value> sorted(AtenCall& c, int default_axis = -1) {
  c.ignore({"stable"});
  return in_recorded_shape(c, ops::sort(c.value("self"), sorted_axis(c, default_axis), c.flag("descending")));
}

Results topk(AtenCall& c) {
  c.ignore({"sorted"});
  return in_recorded_shape(c,
                           ops::top_k(c.value("self"), sorted_axis(c), c.size("k"), c.flag("largest", true)));
}

Results kthvalue(AtenCall& c) {
  return in_recorded_shape(c, ops::kth_smallest(c.value("self"), sorted_axis(c), c.size("k")));
}

template <bool skips_nan>
Results median(AtenCall& c) {
  if (!c.has("dim")) return ops::median_of_all(c.value("self"), skips_nan);
  return in_recorded_shape(c, ops::median(c.value("self"), sorted_axis(c), skips_nan));
}

Results mode(AtenCall& c) {
  return in_recorded_shape(c, ops::most_frequent(c.value("self"), sorted_axis(c)));
}

template <bool skips_nan>
Results quantile(AtenCall& c) {
  using enum ops::Between;
  c.ignore({"keepdim"});
  const Value x = c.has("dim") ? ops::with_an_axis(c.value("self")) : ops::flattened(c.value("self"));
  const Value q = ops::flattened(c.value_as("q", x.dtype()));  // PyTorch rounds it to the input's dtype.
  const auto how = c.named<ops::Between>("interpolation", {{"linear", linear},
                                                           {"lower", lower},
                                                           {"higher", higher},
                                                           {"nearest", nearest},
                                                           {"midpoint", midpoint}});
  return ops::reshape(ops::quantiles(x, c.axis("dim", x.rank(), 0), q, how, skips_nan), c.type().shape);
}

constexpr Lowering sorting_table[] = {
    {"sort", [](AtenCall& c) { return sorted(c); }},
    {"argsort", [](AtenCall& c) { return sorted(c)[1]; }},
    {"msort", [](AtenCall& c) { return sorted(c, 0)[0]; }},
    {"topk", topk},
    {"kthvalue", kthvalue},
    {"median", median<false>},
    {"nanmedian", median<true>},
    {"mode", mode},
    {"quantile", quantile<false>},
    {"nanquantile", quantile<true>},
};

}  // namespace

std::span<const Lowering> sorting_lowerings() { return sorting_table; }

}  // namespace wootz::pt2
