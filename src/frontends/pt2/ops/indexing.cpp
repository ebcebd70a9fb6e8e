#include "compiler/ops/indexing.hpp"
#include "compiler/ops/embedding_bag.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"

// Subscripts with tensors in them, and the other operators that read at positions given by a tensor.

namespace wootz::pt2 {
namespace {

using ops::Value;

ops::Subscript subscript(AtenCall& c) {
  ops::Subscript items;
  for (const Argument& item : c.argument("indices").items) {
    items.push_back(item.kind == Argument::Kind::none ? ops::OptionalValue() : c.scope().tensor(item).read());
  }
  return items;
}

Results index_put(AtenCall& c) {
  c.ignore({"unsafe"});
  const Value x = c.value("self");
  return ops::index_put(x, subscript(c), c.value_as("values", x.dtype()), c.flag("accumulate"));
}

Results masked_index(AtenCall& c) {
  const Value x = c.value("self");
  return ops::masked_index_get(x, subscript(c), c.value("mask"), c.value_as("fill", x.dtype()));
}

Results masked_index_add(AtenCall& c) {
  return ops::masked_index_add(c.value("self"), subscript(c), c.value("mask"), c.value("values"));
}

Results index_select(AtenCall& c) {
  const Value x = c.value("self");
  return ops::index_select(x, c.axis("dim", x.rank()), c.value("index"));
}

Results gather(AtenCall& c) {
  c.ignore({"sparse_grad"});
  const Value x = c.value("self");
  return ops::gather_elements(x, c.axis("dim", x.rank()), c.value("index"));
}

Results take_along_dim(AtenCall& c) {
  const Value x = c.value("self");
  if (!c.has("dim")) return ops::picked(ops::flattened(x), ops::flattened(c.value("indices")));
  return ops::take_along_axis(x, c.axis("dim", x.rank()),
                              ops::broadcast_to(c.value("indices"), c.type().shape));
}

Results embedding(AtenCall& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // These affect only gradients.
  const Value table = c.value("weight");
  return ops::slices_at(table, 0, c.value("indices"));
}

// The other results serve only a backward pass.
Results embedding_bag(AtenCall& c) {
  using enum ops::BagMode;
  c.ignore({"scale_grad_by_freq", "sparse"});
  const Value table = c.value("weight");
  ops::BagOptions options{.mode = c.numbered("mode", {sum, mean, max}, sum),
                          .has_last_offset = c.flag("include_last_offset"),
                          .weights = c.optional_value("per_sample_weights")};
  if (c.has("padding_idx")) {
    // The underscored forms say "none" with -1, and the public one counts from the end.
    const ir::Size given = c.size("padding_idx");
    const bool wraps = !c.node().target.starts_with("aten._");
    options.padding_index = wraps ? given + ir::less(given, 0) * table.extent(0) : given;
  }
  return ops::embedding_bag(table, c.value_as("indices", DType::i64), c.value_as("offsets", DType::i64),
                            options);
}

constexpr Lowering indexing_table[] = {
    {"embedding", embedding},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag},
    {"index _unsafe_index", [](AtenCall& c) { return ops::index_get(c.value("self"), subscript(c)); }},
    {"index_put _unsafe_index_put _index_put_impl", index_put},
    {"_unsafe_masked_index", masked_index},
    {"_unsafe_masked_index_put_accumulate", masked_index_add},
    {"index_select", index_select},
    {"gather", gather},
    {"take", [](AtenCall& c) { return ops::take(c.value("self"), c.value("index")); }},
    {"take_along_dim", take_along_dim},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return indexing_table; }

}  // namespace wootz::pt2
