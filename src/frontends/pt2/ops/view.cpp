#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/slicing.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/strides.hpp"

// Operators whose result shares memory with `self`, always or where PyTorch would.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ir::Sizes;
using ops::all_axes;

// The given axes of `x`, in that order.
Tensor with_axes(const Tensor& x, const std::vector<int>& axes) {
  Layout layout{.access = {.offset = x.layout().access.offset}};
  for (const int axis : axes) {
    layout.shape.push_back(x.shape()[axis]);
    layout.access.strides.push_back(x.layout().access.strides[axis]);
  }
  return x.with_layout(std::move(layout));
}

Tensor with_new_axis(const Tensor& x, int axis, const Size& extent, const Size& stride) {
  Layout layout = x.layout();
  layout.shape.insert(layout.shape.begin() + axis, extent);
  layout.access.strides.insert(layout.access.strides.begin() + axis, stride);
  return x.with_layout(std::move(layout));
}

int existing_axis(AtenCall& c, AtenCall::Name name, int fallback = 0) {
  const int rank = c.tensor("self").rank();
  require(rank > 0, "a tensor of rank 0 has no axis");
  return c.axis(name, rank, fallback);
}

Tensor viewed(AtenCall& c, const Shape& shape) {
  const Tensor& x = c.tensor("self");
  return x.reshaped(ops::inferred_shape(shape, ir::product(x.shape()))).as_new_object();
}

// What PyTorch chose for the example, if the sizes had one, and otherwise what it chooses for typical sizes.
template <class Shares>
bool chooses_view(AtenCall& c, bool for_example, const Shares& shares) {
  const TensorMeta& meta = c.meta("self");
  return has_example(meta) ? for_example : ir::estimate(shares(recorded_layout(c.symbols(), meta))) != 0;
}

// Where strides cannot express a new shape, reshape() copies and view() raises.
Tensor reshaped(AtenCall& c, const Shape& shape, bool may_copy = true) {
  Tensor view = viewed(c, shape);
  if (!merges_axes(c.tensor("self").shape(), view.shape())) return view;
  // Of an input, view() is often all that is left of a contiguous() that the export dropped.
  if (!may_copy && c.tensor("self").input_name().empty()) return view;
  const auto shares = [shape = view.shape()](const Layout& self) { return can_view(self, shape); };
  // A copy is contiguous, and a view is contiguous only if its source is.
  const bool is_view =
      !may_copy || chooses_view(c, is_contiguous(c.meta("self")) || !is_contiguous(c.result_meta()), shares);
  return forked(c, is_view ? view : Tensor(view.read()), {}, shares);
}

// `x` has the elements of `self`, and is copied unless `self` is dense in the format.
Tensor made_dense(AtenCall& c, const Tensor& x, MemoryFormat format) {
  const auto shares = [format](const Layout& self) { return is_dense_in(self, format); };
  const bool is_view = chooses_view(c, shares(example_layout(c.meta("self"))) == 1, shares);
  return forked(c, is_view ? x : Tensor(x.read()), {.keeps_strides = false, .may_be_operand = true}, shares);
}

// `shape`, with the axes from `first` to `last` replaced.
Shape spliced(Shape shape, int first, int last, const Shape& replacement) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last + 1), replacement.begin(),
               replacement.end());
  return shape;
}

Results flatten(AtenCall& c) {
  const Shape& shape = c.tensor("self").shape();
  const int first = c.axis("start_dim", c.tensor("self").rank(), 0);
  const int last = c.axis("end_dim", c.tensor("self").rank(), -1);
  if (shape.empty()) return reshaped(c, {1});
  require(first <= last, "start_dim comes after end_dim");
  if (first == last) return c.tensor("self");
  return reshaped(
      c, spliced(shape, first, last, {ir::product({shape.begin() + first, shape.begin() + last + 1})}));
}

Results unflatten(AtenCall& c) {
  const Shape& shape = c.tensor("self").shape();
  const int axis = existing_axis(c, "dim");
  return viewed(c, spliced(shape, axis, axis, ops::inferred_shape(c.sizes("sizes"), shape[axis])));
}

// to() gives `self` back unless something has to change. A memory format asks only whether the strides are
// more like those of a channels-last tensor than not, which PyTorch tells from the axes after the first.
Results converted(AtenCall& c) {
  c.ignore({"other"});
  const Tensor& x = c.tensor("self");
  const TensorMeta& before = c.meta("self");
  const TensorMeta& after = c.result_meta();
  if (c.flag("copy") || before.dtype != after.dtype || before.device != after.device)
    return c.value_as("self", after.dtype);
  const MemoryFormat format = memory_format(c.node(), MemoryFormat::preserve);
  if (format == MemoryFormat::preserve || x.rank() < 4 || x.rank() > 5) return x;

  const bool has_no_order = ir::product({x.shape().begin() + 1, x.shape().end()}) == 1;
  const bool is_view = has_no_order ? format == MemoryFormat::contiguous : same_layout(before, after);
  return forked(c, is_view ? x : Tensor(x.read()), {.may_be_operand = true}, [is_view](const Layout& self) {
    Size as_example = 1;
    for (size_t axis = 1; axis < self.shape.size(); ++axis) {
      if (!self.shape[axis].is_static()) as_example = ir::min(as_example, ir::less(1, self.shape[axis]));
    }
    return is_view ? as_example : 1 - as_example;
  });
}

Tensor transposed(const Tensor& x, int a, int b) {
  if (x.rank() < 2) return x.as_new_object();
  std::vector<int> order = all_axes(x.rank());
  std::swap(order[a], order[b]);
  return with_axes(x, order);
}

Tensor transposed(AtenCall& c, AtenCall::Name a, AtenCall::Name b) {
  const Tensor& x = c.tensor("self");
  return transposed(x, c.axis(a, x.rank()), c.axis(b, x.rank()));
}

Results transpose_matrices(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  return transposed(x, x.rank() - 2, x.rank() - 1);
}

Results reverse_axes(AtenCall& c) {
  std::vector<int> order = all_axes(c.tensor("self").rank());
  std::ranges::reverse(order);
  return with_axes(c.tensor("self"), order);
}

Results permute(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const std::vector<int> order = c.axes("dims", x.rank());
  require(std::ssize(order) == x.rank(), "`dims` does not name every axis");
  return with_axes(x, order);
}

Results move_axes(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const std::vector<int> from = c.axes("source", x.rank());
  const std::vector<int> to = c.axes("destination", x.rank());
  require(from.size() == to.size(), "`source` and `destination` differ in length");
  std::vector<int> order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (const int axis : all_axes(x.rank())) {
    if (std::ranges::count(from, axis) == 0) *std::ranges::find(order, -1) = axis;
  }
  return with_axes(x, order);
}

// Tracing took every dynamic size to be above 1, and PyTorch would change the rank where it is not.
Results squeeze(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  std::vector<int> kept = all_axes(x.rank());
  for (const int axis : c.has("dim") ? c.axes("dim", x.rank()) : all_axes(x.rank())) {
    const Size& extent = x.shape()[axis];
    if (extent == 1) {
      std::erase(kept, axis);
    } else {
      c.builder().guard(1 - ir::equal(extent, 1),
                        fmt::format("the size {}, which squeeze kept, is not 1", extent));
    }
  }
  return with_axes(x, kept);
}

Results narrow(AtenCall& c) {
  const int axis = existing_axis(c, "dim");
  const Size& extent = c.tensor("self").shape()[axis];
  const Size start = c.size("start") + ir::less(c.size("start"), 0) * extent;
  ops::guard_within(c.builder(), start, 0, extent, "the start");
  ops::guard_within(c.builder(), c.size("length"), 0, extent - start, "the length");
  learn_offset(c, 0, axis, start);
  return narrowed(c.tensor("self"), axis, start, c.size("length"));
}

std::vector<Tensor> pieces(AtenCall& c, const Sizes& lengths) {
  const int axis = existing_axis(c, "dim");
  std::vector<Tensor> parts;
  Size start = 0;
  for (const Size& length : lengths) {
    c.builder().guard(ir::less_equal(0, length),
                      fmt::format("a piece's length, {}, is not negative", length));
    parts.push_back(narrowed(c.tensor("self"), axis, start, length));
    start = start + length;
  }
  c.builder().guard_equal(start, c.tensor("self").shape()[axis],
                          "the length of the pieces and of their axis");
  return parts;
}

// The export fixed the number of pieces. The last takes what is left.
std::vector<Tensor> even_pieces(AtenCall& c, const Size& length) {
  const auto count = std::ssize(c.node().outputs);
  require(count > 0, "it gives no pieces");
  Sizes lengths(count, length);
  lengths.back() = c.tensor("self").shape()[existing_axis(c, "dim")] - (count - 1) * length;
  ops::guard_within(c.builder(), lengths.back(), 0, length, "the last piece's length");
  return pieces(c, lengths);
}

Results chunk(AtenCall& c) {
  return even_pieces(c, ir::ceil_divide(c.tensor("self").shape()[existing_axis(c, "dim")], c.size("chunks")));
}

Results unbind(AtenCall& c) {
  std::vector<int> kept = all_axes(c.tensor("self").rank());
  std::erase(kept, existing_axis(c, "dim"));
  std::vector<Tensor> parts = pieces(c, Sizes(c.node().outputs.size(), 1));
  for (Tensor& part : parts) part = with_axes(part, kept);
  return parts;
}

Results unfold(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  const int axis = c.axis("dimension", x.rank());
  const Size size = c.size("size");
  const Size step = c.size("step");
  ops::guard_within(c.builder(), size, 0, x.rank() == 0 ? Size(1) : x.shape()[axis], "the window's size");
  c.builder().guard(ir::less(0, step), "the step is positive");
  if (x.rank() == 0) return with_new_axis(x, 0, size, 0);
  const Tensor starts = narrowed(x, axis, 0, ir::floor_divide(x.shape()[axis] - size, step) + 1, step);
  return with_new_axis(starts, x.rank(), size, x.layout().access.strides[axis]);
}

// At the positions in `indices`, as Python's slices, or into `sections` whose lengths differ by at most one.
std::vector<Tensor> split_along(AtenCall& c, int axis) {
  const Tensor& x = c.tensor("self");
  require(axis < x.rank(), "a tensor of rank {} has no axis {}", x.rank(), axis);
  const Size& extent = x.shape()[axis];
  Sizes cuts = {0};
  if (c.has("indices")) {
    for (const Size& index : c.sizes("indices")) cuts.push_back(ops::clamped_bound(index, extent));
  } else {
    const int64_t count = c.integer("sections");
    require(count == std::ssize(c.node().outputs), "`sections` is not the number of pieces");
    for (int64_t i = 1; i < count; ++i)
      cuts.push_back(i * ir::floor_divide(extent, count) + ir::min(i, ir::remainder(extent, count)));
  }
  cuts.push_back(extent);
  std::vector<Tensor> parts;
  for (size_t i = 1; i < cuts.size(); ++i)
    parts.push_back(narrowed(x, axis, cuts[i - 1], ir::max(cuts[i] - cuts[i - 1], 0)));
  return parts;
}

Results view_as_dtype(AtenCall& c) {
  const Tensor& x = c.tensor("self");
  ir::Type bytes{c.dtype(), x.shape()};
  if (x.rank() > 0)
    bytes.shape.back() = ir::floor_divide(bytes.shape.back() * byte_size(x.dtype()), byte_size(c.dtype()));
  c.builder().guard_equal(ir::product(x.shape()) * byte_size(x.dtype()),
                          ir::product(bytes.shape) * byte_size(c.dtype()),
                          "the bytes before and after view(dtype)");
  return x.reinterpreted(bytes);
}

// The leading elements. Any more would be uninitialised.
Results resized(AtenCall& c, const Shape& shape) {
  require(is_contiguous(c.meta("self")) && is_contiguous(c.result_meta()),
          "it is supported only for contiguous tensors");
  if (c.in_place()) pin_strides(c);
  const Tensor all = viewed(c, {-1});
  c.builder().guard(ir::less_equal(ir::product(shape), all.shape()[0]), "a resized tensor does not grow");
  const Tensor view = narrowed(all, 0, 0, ir::product(shape)).reshaped(shape);
  if (c.in_place()) return view;
  return view.read();
}

Results contiguity(AtenCall& c) {
  pin_strides(c);
  const Layout layout = recorded_layout(c.symbols(), c.meta("self"));
  return ir::max(is_dense_in(layout, memory_format(c.node(), MemoryFormat::contiguous)),
                 ir::equal(ir::product(layout.shape), 0));
}

Results stride(AtenCall& c) {
  pin_strides(c);
  return c.symbols().size(c.meta("self").strides[existing_axis(c, "dim")]);
}

Results storage_offset(AtenCall& c) {
  pin_storage(c);
  return c.symbols().size(c.meta("self").storage_offset);
}

// permute_copy is permute, in a storage of its own.
Results copy_of_view(AtenCall& c) {
  std::string target = c.node().target;
  constexpr std::string_view suffix = "_copy";
  target.erase(target.find(suffix), suffix.size());
  const Lowering* view = find_lowering(target).lowering;
  if (view == nullptr) fail("not supported");
  Results results = view->lower(c);
  for (Entry& entry : results.entries) entry = Tensor(std::get<Tensor>(entry).read());
  return results;
}

constexpr Lowering view_table[] = {
    {"lift_fresh positive real conj conj_physical resolve_conj resolve_neg",
     [](AtenCall& c) { return c.tensor("self"); }},
    {"alias detach", [](AtenCall& c) { return c.tensor("self").as_new_object(); }},
    {"to type_as", converted},
    {"contiguous",
     [](AtenCall& c) {
       return made_dense(c, c.tensor("self"), memory_format(c.node(), MemoryFormat::contiguous));
     }},
    {"view.default _unsafe_view", [](AtenCall& c) { return reshaped(c, c.sizes("size"), false); }},
    {"view.dtype", view_as_dtype},
    {"resize", [](AtenCall& c) { return resized(c, c.sizes("size")); }},
    {"resize_as", [](AtenCall& c) { return resized(c, c.tensor("the_template").shape()); }},
    {"view_as", [](AtenCall& c) { return reshaped(c, c.tensor("other").shape(), false); }},
    {"reshape", [](AtenCall& c) { return reshaped(c, c.sizes("shape")); }},
    {"reshape_as", [](AtenCall& c) { return reshaped(c, c.tensor("other").shape()); }},
    {"ravel", [](AtenCall& c) { return made_dense(c, viewed(c, {-1}), MemoryFormat::contiguous); }},
    {"flatten", flatten},
    {"unflatten", unflatten},
    {"squeeze", squeeze},
    {"unsqueeze",
     [](AtenCall& c) {
       return with_new_axis(c.tensor("self"), c.axis("dim", c.tensor("self").rank() + 1), 1, 0);
     }},
    {"permute", permute},
    {"transpose swapdims", [](AtenCall& c) { return transposed(c, "dim0", "dim1"); }},
    {"swapaxes", [](AtenCall& c) { return transposed(c, "axis0", "axis1"); }},
    {"t mT mH matrix_H adjoint", transpose_matrices},
    {"numpy_T", reverse_axes},
    {"movedim moveaxis", move_axes},
    {"expand broadcast_to",
     [](AtenCall& c) {
       c.ignore({"implicit"});
       return expanded(c.tensor("self"), c.sizes("size"));
     }},
    {"expand_as", [](AtenCall& c) { return expanded(c.tensor("self"), c.tensor("other").shape()); }},
    {"slice", [](AtenCall& c) { return sliced(c, c.tensor("self")); }},
    {"select", [](AtenCall& c) { return selected(c, c.tensor("self")); }},
    {"narrow", narrow},
    {"split.Tensor unsafe_split", [](AtenCall& c) { return even_pieces(c, c.size("split_size")); }},
    {"split.sizes", [](AtenCall& c) { return pieces(c, c.sizes("split_size")); }},
    {"split_with_sizes unsafe_split_with_sizes",
     [](AtenCall& c) { return pieces(c, c.sizes("split_sizes")); }},
    {"tensor_split.sections tensor_split.indices",
     [](AtenCall& c) { return split_along(c, existing_axis(c, "dim")); }},
    {"vsplit", [](AtenCall& c) { return split_along(c, 0); }},
    {"hsplit", [](AtenCall& c) { return split_along(c, c.tensor("self").rank() == 1 ? 0 : 1); }},
    {"dsplit", [](AtenCall& c) { return split_along(c, 2); }},
    {"chunk unsafe_chunk", chunk},
    {"unbind", unbind},
    {"unfold", unfold},
    {"diagonal", [](AtenCall& c) { return diagonal(c, c.tensor("self")); }},
    {"linalg_diagonal",
     [](AtenCall& c) {
       return diagonal_of(c.tensor("A"), c.size("offset", 0), c.axis("dim1", c.tensor("A").rank(), -2),
                          c.axis("dim2", c.tensor("A").rank(), -1));
     }},
    {"as_strided", [](AtenCall& c) { return strided(c, c.tensor("self")); }},
    {"alias_copy as_strided_copy detach_copy diagonal_copy expand_copy narrow_copy permute_copy select_copy "
     "slice_copy split_copy split_with_sizes_copy squeeze_copy t_copy transpose_copy unbind_copy unfold_copy "
     "unsqueeze_copy view_copy",
     copy_of_view},

    {"sym_stride.int", stride},
    {"sym_is_contiguous", contiguity},
    {"sym_storage_offset", storage_offset},
};

}  // namespace

std::span<const Lowering> view_lowerings() { return view_table; }

}  // namespace wootz::pt2
