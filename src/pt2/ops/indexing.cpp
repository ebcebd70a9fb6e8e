#include <algorithm>

#include "base/error.hpp"
#include "ir/math_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/axis.hpp"
#include "pt2/ops/selection.hpp"

// Operators that read or write at positions given by a tensor.

namespace wootz::pt2 {
namespace {

using ir::Selection;
using ir::Value;

// The tensor indices of x[:, i, :, j], and the axes that they index.
struct Subscript {
  std::vector<int> axes;
  std::vector<Value> indices;
};

bool is_mask(Value index) { return index.dtype() == DType::boolean || index.dtype() == DType::u8; }

// A mask stands for the coordinates of its true elements, along as many axes as it has.
Subscript subscript(Call& c) {
  const Value x = c.value("self");
  Subscript result;
  int axis = 0;
  for (const Argument& item : c.argument("indices").items) {
    if (item.kind == Argument::Kind::none) {
      ++axis;
      continue;
    }
    const Value index = c.scope().tensor(item).read();
    require(!is_mask(index) || index.rank() > 0,
            "a mask of rank 0 is not supported as an index; use torch.where");
    for (int i = 0; is_mask(index) && i < index.rank(); ++i)
      c.builder().guard_equal(index.extent(i), x.extent(axis + i),
                              "the sizes of a mask and of the axes that it indexes");
    for (const Value along_one : is_mask(index) ? true_coordinates(c, index) : std::vector{index}) {
      result.axes.push_back(axis++);
      result.indices.push_back(along_one);
    }
  }
  require(!result.axes.empty() && result.axes.back() < c.tensor("self").rank(),
          "the indices do not fit the axes");
  return result;
}

// As in NumPy: the axes of the indices replace the indexed axes if those are adjacent, and else come first.
Selection select(Value x, const Subscript& subscript) {
  const auto& [axes, indices] = subscript;
  if (axes.back() - axes.front() + 1 == std::ssize(axes))
    return ir::select_by_index(x, axes[0], indices, true);

  Selection selection{.indices = ir::broadcast_together(indices)};
  selection.shape = selection.indices[0].shape();
  selection.access.strides.resize(selection.shape.size());
  const std::vector<ir::Size> strides = ir::dense_strides(x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) != 0) {
      selection.indexed.push_back({x.extent(axis), strides[axis], true});
      continue;
    }
    selection.shape.push_back(x.extent(axis));
    selection.access.strides.push_back(strides[axis]);
    for (Value& index : selection.indices) index = ir::unsqueeze(index, -1);
  }
  for (Value& index : selection.indices)
    index = ir::broadcast_to(ir::convert(index, DType::i64), selection.shape);
  return selection;
}

Value scattered(Value x, const Selection& selection, Value values, bool accumulates) {
  // PyTorch lets the values have extra leading axes of size 1.
  while (values.rank() > std::ssize(selection.shape) && values.extent(0) == 1)
    values = ir::pick(values, 0, 0);
  return ir::scatter(x, selection, values, accumulates);
}

// x[mask] = value, which needs no count of the mask when the value is the same for every position.
std::optional<Value> put_where(Call& c, Value x, Value values) {
  const std::vector<Argument>& items = c.argument("indices").items;
  const auto is_given = [](const Argument& item) { return item.kind != Argument::Kind::none; };
  if (std::ranges::count_if(items, is_given) != 1) return std::nullopt;
  const auto first_axis = std::ranges::find_if(items, is_given) - items.begin();
  Value mask = c.scope().tensor(items[first_axis]).read();
  const int64_t trailing = x.rank() - first_axis - mask.rank();
  const bool uniform = first_axis == 0 && values.rank() <= trailing;
  if (!is_mask(mask) || trailing < 0 || (!uniform && ir::product(values.shape()) != 1)) return std::nullopt;
  for (int i = 0; i < trailing; ++i) mask = ir::unsqueeze(mask, -1);
  return ir::select(ir::convert(mask, DType::boolean), uniform ? values : ir::reshape(values, {}), x);
}

Results index_put(Call& c) {
  const Value x = c.value("self");
  const Value values = c.value_as("values", x.dtype());
  const bool accumulates = c.flag("accumulate");
  if (const std::optional<Value> filled = accumulates ? std::nullopt : put_where(c, x, values))
    return *filled;
  return scattered(x, select(x, subscript(c)), values, accumulates);
}

// Whole slices along `dim`, by the vector `index`.
Selection slices(Call& c, bool wraps = false) {
  const Value x = c.value("self");
  const Value index = c.value("index");
  return ir::select_by_index(x, c.axis("dim", x.rank()), {ir::reshape(index, {ir::product(index.shape())})},
                             wraps);
}

Results index_add(Call& c) {
  Value source = c.value("source");
  if (c.has("alpha") && c.literal("alpha") != 1) source = source * c.value_as("alpha", source.dtype());
  return scattered(c.value("self"), slices(c), source, true);
}

Selection elements(Call& c) {
  const Value x = c.value("self");
  return ir::select_along_axis(x, c.axis("dim", x.rank()), c.value("index"));
}

template <bool accumulates>
Results scatter(Call& c) {
  const Selection selection = elements(c);
  Value source = c.value_as(c.has("src") ? "src" : "value", c.dtype());
  // Only the corner of `src` that `index` covers is used.
  for (int axis = 0; axis < std::min<int64_t>(source.rank(), std::ssize(selection.shape)); ++axis) {
    guard_within(c.builder(), selection.shape[axis], 0, source.extent(axis), "the index's size");
    source = ir::slice(source, axis, 0, selection.shape[axis]);
  }
  return scattered(c.value("self"), selection, source, accumulates);
}

Results embedding(Call& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // These affect only gradients.
  const Value table = c.value("weight");
  return ir::gather(table, ir::select_by_index(table, 0, {c.value("indices")}, false));
}

// Each class is looked up first, so that one out of range is an error.
Results one_hot(Call& c) {
  const ir::Size count = c.size("num_classes");
  c.builder().guard(ir::less(0, count), "num_classes is positive");
  const Value classes = c.builder().iota({count});
  const Value checked = ir::gather(classes, ir::select_by_index(classes, 0, {c.value("self")}, false));
  return ir::convert(ir::pointwise(ir::ScalarOp::eq, {ir::unsqueeze(checked, -1), classes}), c.dtype());
}

constexpr Lowering table[] = {
    {"embedding", embedding},
    {"index _unsafe_index",
     [](Call& c) { return ir::gather(c.value("self"), select(c.value("self"), subscript(c))); }},
    {"index_put", index_put},
    {"index_select", [](Call& c) { return ir::gather(c.value("self"), slices(c)); }},
    {"index_copy", [](Call& c) { return scattered(c.value("self"), slices(c), c.value("source"), false); }},
    {"index_fill",
     [](Call& c) {
       return scattered(c.value("self"), slices(c, true), c.value_as("value", c.dtype()), false);
     }},
    {"index_add", index_add},
    {"gather",
     [](Call& c) {
       c.ignore({"sparse_grad"});
       return ir::gather(c.value("self"), elements(c));
     }},
    {"scatter", scatter<false>},
    {"scatter_add", scatter<true>},
    {"one_hot", one_hot},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return table; }

}  // namespace wootz::pt2
