#include "frontends/pt2/strides.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/split.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ir::Sizes;

// The numbers of elements that the first 0, 1, 2... axes span.
Sizes leading_products(const Shape& shape) {
  Sizes products{1};
  for (const Size& extent : shape) products.push_back(products.back() * extent);
  return products;
}

}  // namespace

MemoryFormat memory_format(const FxNode& node, MemoryFormat fallback) {
  const auto found = std::ranges::find(node.inputs, "memory_format", &NamedArgument::name);
  if (found == node.inputs.end() || found->value.kind == Argument::Kind::none) return fallback;
  const int64_t number = found->value.integer;
  require(number >= 1 && number <= 4, "the memory format {} is not supported", number);
  return static_cast<MemoryFormat>(number);
}

bool same_layout(const TensorMeta& a, const TensorMeta& b) {
  const auto same = [](const SymInt& x, const SymInt& y) {
    return x.expression == y.expression && x.value == y.value;
  };
  return std::ranges::equal(a.sizes, b.sizes, same) && std::ranges::equal(a.strides, b.strides, same) &&
         same(a.storage_offset, b.storage_offset);
}

bool has_example(const TensorMeta& meta) {
  return std::ranges::none_of(meta.sizes,
                              [](const SymInt& size) { return !size.expression.empty() && size.value == 0; });
}

Layout example_layout(const TensorMeta& meta) {
  Layout layout{.access = {.offset = meta.storage_offset.value}};
  for (const SymInt& extent : meta.sizes) layout.shape.emplace_back(extent.value);
  for (const SymInt& stride : meta.strides) layout.access.strides.emplace_back(stride.value);
  return layout;
}

Layout recorded_layout(Symbols& symbols, const TensorMeta& meta) {
  Layout layout{symbols.type(meta).shape};
  for (const SymInt& stride : meta.strides) layout.access.strides.push_back(symbols.size(stride));
  return layout;
}

Size is_dense_in(const Layout& layout, MemoryFormat format) {
  std::vector<int> order = ops::all_axes(static_cast<int>(layout.shape.size()));
  if (format != MemoryFormat::contiguous && order.size() > 2)
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  Size is_dense = 1;
  Size expected = 1;
  for (size_t i = order.size(); i-- > 0;) {
    const Size& extent = layout.shape[order[i]];
    const Size fits = ir::equal(layout.access.strides[order[i]], expected);
    is_dense = ir::min(is_dense, ir::max(fits, ir::equal(extent, 1)));
    expected = expected * extent;
  }
  return is_dense;
}

// Axes of size 1 aside, wherever one axis does not continue the next, the new shape must start an axis too.
Size can_view(const Layout& layout, const Shape& shape) {
  const Sizes& strides = layout.access.strides;
  const Sizes before = leading_products(layout.shape);
  const Sizes after = leading_products(shape);
  Size possible = 1;
  for (size_t outer = 0; outer < strides.size(); ++outer) {
    Size is_excused = ir::equal(layout.shape[outer], 1);
    for (const Size& product : after) is_excused = ir::max(is_excused, ir::equal(product, before[outer + 1]));
    for (size_t inner = outer + 1; inner < strides.size() && is_excused != 1; ++inner) {
      const Size is_skipped = ir::equal(layout.shape[inner], 1);
      const Size continues = ir::equal(strides[outer], strides[inner] * layout.shape[inner]);
      possible = ir::min(possible, ir::max(ir::max(is_excused, is_skipped), continues));
      is_excused = ir::max(is_excused, 1 - is_skipped);
    }
  }
  return possible;
}

bool merges_axes(const Shape& from, const Shape& to) {
  const Sizes kept = leading_products(to);
  const auto is_lost = [&](const Size& product) { return std::ranges::count(kept, product) == 0; };
  return std::ranges::any_of(leading_products(from), is_lost);
}

bool follows_operand_strides(const FxNode& node) {
  static const std::vector<std::string_view> always_contiguous = split_words(
      "linear matmul mm addmm bmm baddbmm embedding index_select gather layer_norm native_layer_norm softmax "
      "_softmax log_softmax _log_softmax sum mean prod amax amin cumsum cumprod repeat new_empty new_zeros "
      "new_ones new_full");
  const std::vector<std::string_view> parts = split_words(node.target, '.');
  if (parts.size() != 3 || parts[0] != "aten") return true;
  return std::ranges::count(always_contiguous, parts[1]) == 0 &&
         memory_format(node, MemoryFormat::preserve) == MemoryFormat::preserve;
}

void pin_strides(AtenCall& c) {
  if (AliasSet* set = c.tensor("self").alias_set()) set->pin_strides();
}

void pin_storage(AtenCall& c) {
  if (AliasSet* set = c.tensor("self").alias_set()) set->pin_storage();
}

Tensor forked(AtenCall& c, const Tensor& result, Fork fork, std::function<Size(const Layout& self)> shares) {
  const Tensor& self = c.tensor("self");
  if (self.alias_set() == nullptr) return result;
  fork.guard = [&builder = c.builder(), &symbols = c.symbols(), &meta = c.meta("self"),
                origin = c.builder().origin(), copies = !result.aliases(self), shares = std::move(shares)] {
    const ir::Origin current = builder.origin();
    builder.set_origin(origin);
    const Layout layout = recorded_layout(symbols, meta);
    const Size is_empty = ir::equal(ir::product(layout.shape), 0);
    builder.guard(ir::max(copies ? 1 - shares(layout) : shares(layout), is_empty),
                  fmt::format("that PyTorch {} (later operations can tell)",
                              copies ? "makes a copy and no view" : "makes a view and no copy"));
    builder.set_origin(current);
  };
  return result.in(self.alias_set()->fork(std::move(fork)));
}

}  // namespace wootz::pt2
