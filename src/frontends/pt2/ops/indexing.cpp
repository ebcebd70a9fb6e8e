#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/selection.hpp"

// Subscripts with tensors in them, and the other operators that read at positions given by a tensor.

namespace wootz::pt2 {
namespace {

using ops::Selection;
using ops::Value;
using Op = ir::ScalarOp;

// The tensor indices of x[:, i, :, j], and the axes that they index.
struct Subscript {
  std::vector<int> axes;
  std::vector<Value> indices;
};

bool is_mask(Value index) { return index.dtype() == DType::boolean || index.dtype() == DType::u8; }

// A mask stands for the coordinates of its true elements, along as many axes as it has.
Subscript subscript(AtenCall& c) {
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
    return ops::select_by_index(x, axes[0], indices, true);

  Selection selection{.indices = ops::broadcast_together(indices)};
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
    for (Value& index : selection.indices) index = ops::unsqueeze(index, -1);
  }
  for (Value& index : selection.indices)
    index = ops::broadcast_to(ops::convert(index, DType::i64), selection.shape);
  return selection;
}

// PyTorch lets assigned values have extra leading axes of size 1.
Value with_rank_at_most(Value values, int64_t rank) {
  while (values.rank() > rank && values.extent(0) == 1) values = ops::pick(values, 0, 0);
  return values;
}

// For each element of a mask, the slice of `values` along `axis` that it takes if it is true.
Value dealt_out(Value values, int axis, Value mask) {
  if (values.extent(axis) == 1) return values;
  const Value count = ops::reshape(count_in_rows(mask), {});
  const Value given = mask.builder().fill_size({}, values.extent(axis));
  const Value fits = ops::pointwise(Op::bit_or, {equals(count, given), equals(given, 1)});
  ops::add_assertion(fits, count, "the mask selects as many elements as there are values");
  const Value turn = minimum(running_count(mask), given) + -1;
  values = never_empty(values, axis);
  return ops::slices_at(values, axis, maximum(turn, ops::like(turn, 0)));
}

// x[:, mask] = values, as a choice at each element, which needs no size measured.
std::optional<Value> put_by_mask(AtenCall& c, Value x, Value values, bool accumulates) {
  const std::vector<Argument>& items = c.argument("indices").items;
  const auto is_given = [](const Argument& item) { return item.kind != Argument::Kind::none; };
  if (std::ranges::count_if(items, is_given) != 1) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::find_if(items, is_given) - items.begin());
  Value mask = c.scope().tensor(items[axis]).read();
  if (!is_mask(mask) || axis + mask.rank() > x.rank()) return std::nullopt;

  // The masked axes become one.
  ir::Shape shape = x.shape();
  const auto first = shape.begin() + axis;
  mask = ops::assume_shape(mask, {first, first + mask.rank()},
                           "the sizes of a mask and of the axes that it indexes");
  shape.insert(shape.erase(first, first + mask.rank()), ir::product(mask.shape()));
  mask = ops::convert(flattened(mask), DType::boolean);
  const Value before = ops::reshape(x, shape);

  values = with_rank_at_most(values, before.rank());
  while (values.rank() < before.rank()) values = ops::unsqueeze(values, 0);
  values = ops::broadcast_to(dealt_out(values, axis, mask), shape);
  while (axis + mask.rank() < before.rank()) mask = ops::unsqueeze(mask, -1);
  return ops::reshape(ops::select(mask, accumulates ? before + values : values, before), x.shape());
}

Results index_put(AtenCall& c) {
  c.ignore({"unsafe"});
  const Value x = c.value("self");
  const Value values = c.value_as("values", x.dtype());
  const bool accumulates = c.flag("accumulate");
  if (const std::optional<Value> chosen = put_by_mask(c, x, values, accumulates)) return *chosen;
  const Selection selection = select(x, subscript(c));
  return ops::scatter(x, selection, with_rank_at_most(values, std::ssize(selection.shape)), accumulates);
}

// The unsafe masked operators may hold any index where their mask is false, so all are brought into range.
Selection select_clamped(AtenCall& c) {
  const Value x = c.value("self");
  Subscript clamped = subscript(c);
  for (size_t i = 0; i < clamped.axes.size(); ++i) {
    const Value extent = c.builder().fill_size({}, x.extent(clamped.axes[i]));
    const Value index = ops::convert(clamped.indices[i], DType::i64);
    clamped.indices[i] = ops::pointwise(Op::min, {maximum(index, -extent), extent + -1});
  }
  return select(x, clamped);
}

Results masked_index(AtenCall& c) {
  const Value x = c.value("self");
  const Value mask = c.value("mask");
  const Value fill = c.value_as("fill", x.dtype());
  const Selection selection = select_clamped(c);
  if (ir::product(x.shape()) == 0) return ops::broadcast_to(fill, selection.shape);
  return ops::select(mask, ops::gather(x, selection), fill);
}

Results masked_index_add(AtenCall& c) {
  const Value x = c.value("self");
  const Value values = ops::select(c.value("mask"), c.value("values"), ops::like(c.value("values"), 0));
  const Selection selection = select_clamped(c);
  return ir::product(x.shape()) == 0 ? x : ops::scatter(x, selection, values, true);
}

Results index_select(AtenCall& c) {
  const Value x = with_an_axis(c.value("self"));
  const Selection slices =
      ops::select_by_index(x, c.axis("dim", x.rank()), {flattened(c.value("index"))}, false);
  return ops::reshape(ops::gather(x, slices), c.tensor("self").rank() == 0 ? ir::Shape() : slices.shape);
}

Results gather(AtenCall& c) {
  c.ignore({"sparse_grad"});
  const Value x = with_an_axis(c.value("self"));
  const int axis = c.axis("dim", x.rank());
  const Value index = c.value("index");
  if (ir::product(index.shape()) == 0) return c.builder().fill({x.dtype(), index.shape()}, 0);
  return ops::reshape(ops::gather(x, ops::select_along_axis(x, axis, with_an_axis(index))), index.shape());
}

Results take(AtenCall& c) {
  const Value x = flattened(c.value("self"));
  return ops::gather(x, ops::select_by_index(x, 0, {c.value("index")}, true));
}

Results take_along_dim(AtenCall& c) {
  if (!c.has("dim")) return picked(flattened(c.value("self")), flattened(c.value("indices")));
  const Value x = with_an_axis(c.value("self"));
  const int axis = c.axis("dim", x.rank());
  ir::Shape shape = c.type().shape;
  const Value indices = with_an_axis(ops::broadcast_to(c.value("indices"), shape));
  shape = indices.shape();
  require(indices.rank() == x.rank(), "the indices differ from the input in rank");
  shape[axis] = x.extent(axis);
  const Value source = ops::broadcast_to(x, shape);
  // PyTorch takes any index modulo the size here.
  const Value wrapped = ops::remainder(indices, c.builder().fill_size({}, ir::max(x.extent(axis), 1)));
  return ops::reshape(ops::gather(source, ops::select_along_axis(source, axis, wrapped)), c.type().shape);
}

Results embedding(AtenCall& c) {
  c.ignore({"padding_idx", "scale_grad_by_freq", "sparse"});  // These affect only gradients.
  const Value table = c.value("weight");
  return ops::slices_at(table, 0, c.value("indices"));
}

constexpr Lowering indexing_table[] = {
    {"embedding", embedding},
    {"index _unsafe_index",
     [](AtenCall& c) { return ops::gather(c.value("self"), select(c.value("self"), subscript(c))); }},
    {"index_put _unsafe_index_put _index_put_impl", index_put},
    {"_unsafe_masked_index", masked_index},
    {"_unsafe_masked_index_put_accumulate", masked_index_add},
    {"index_select", index_select},
    {"gather", gather},
    {"take", take},
    {"take_along_dim", take_along_dim},
};

}  // namespace

std::span<const Lowering> indexing_lowerings() { return indexing_table; }

}  // namespace wootz::pt2
