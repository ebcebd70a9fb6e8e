#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/axis.hpp"

// Operators whose result shares memory with `self`, always or where PyTorch would.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;

std::vector<int> all_axes(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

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

int existing_axis(Call& c, Call::Name name, int fallback = 0) {
  const int rank = c.tensor("self").rank();
  require(rank > 0, "a tensor of rank 0 has no axis");
  return c.axis(name, rank, fallback);
}

// Replaces the -1, if there is one, so that the shape has `count` elements.
Shape inferred(Shape shape, const Size& count) {
  if (const auto unknown = std::ranges::find(shape, Size(-1)); unknown != shape.end()) {
    *unknown = 1;
    const Size rest = ir::product(shape);
    const std::optional<Size> quotient = ir::exact_quotient(count, rest);
    *unknown = quotient ? *quotient : ir::floor_divide(count, rest);
  }

  return shape;
}

Tensor viewed(Call& c, const Shape& shape) {
  const Tensor& x = c.tensor("self");
  return x.reshaped(inferred(shape, ir::product(x.shape())));
}

// PyTorch copies where strides cannot express a reshape. A copy is contiguous, and a view is contiguous only
// if its source is.
Results reshaped(Call& c, const Shape& shape) {
  const Tensor view = viewed(c, shape);
  if (is_contiguous(c.meta("self")) || !is_contiguous(c.result_meta())) return view;
  return view.read();
}

// `shape`, with the axes from `first` to `last` replaced.
Shape spliced(Shape shape, int first, int last, const Shape& replacement) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last + 1), replacement.begin(),
               replacement.end());
  return shape;
}

Results flatten(Call& c) {
  const Shape& shape = c.tensor("self").shape();
  const int first = c.axis("start_dim", c.tensor("self").rank(), 0);
  const int last = c.axis("end_dim", c.tensor("self").rank(), -1);
  if (shape.empty()) return reshaped(c, {1});
  require(first <= last, "start_dim comes after end_dim");
  return reshaped(
      c, spliced(shape, first, last, {ir::product({shape.begin() + first, shape.begin() + last + 1})}));
}

Results unflatten(Call& c) {
  const Shape& shape = c.tensor("self").shape();
  const int axis = existing_axis(c, "dim");
  return viewed(c, spliced(shape, axis, axis, inferred(c.sizes("sizes"), shape[axis])));
}

// to(), contiguous() and the like give `self` back unless something has to change.
Results converted(Call& c) {
  c.ignore({"other"});
  const TensorMeta& before = c.meta("self");
  const TensorMeta& after = c.result_meta();
  bool same = !c.flag("copy") && before.dtype == after.dtype && before.device == after.device &&
              before.sizes.size() == after.sizes.size();
  for (size_t axis = 0; same && axis < before.sizes.size(); ++axis) {
    same = before.sizes[axis].value == 1 || before.strides[axis].value == after.strides[axis].value;
  }
  if (same) return c.tensor("self");
  return c.value_as("self", after.dtype);
}

Tensor transposed(const Tensor& x, int a, int b) {
  if (x.rank() < 2) return x;
  std::vector<int> order = all_axes(x.rank());
  std::swap(order[a], order[b]);
  return with_axes(x, order);
}

Tensor transposed(Call& c, Call::Name a, Call::Name b) {
  const Tensor& x = c.tensor("self");
  return transposed(x, c.axis(a, x.rank()), c.axis(b, x.rank()));
}

Results transpose_matrices(Call& c) {
  const Tensor& x = c.tensor("self");
  return transposed(x, x.rank() - 2, x.rank() - 1);
}

Results reverse_axes(Call& c) {
  std::vector<int> order = all_axes(c.tensor("self").rank());
  std::ranges::reverse(order);
  return with_axes(c.tensor("self"), order);
}

Results permute(Call& c) {
  const Tensor& x = c.tensor("self");
  const std::vector<int> order = c.axes("dims", x.rank());
  require(std::ssize(order) == x.rank(), "`dims` does not name every axis");
  return with_axes(x, order);
}

Results move_axes(Call& c) {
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
Results squeeze(Call& c) {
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

Tensor expanded(Call& c, const Shape& shape) {
  Tensor x = c.tensor("self");
  require(x.rank() <= std::ssize(shape), "it cannot remove axes");
  while (x.rank() < std::ssize(shape)) x = with_new_axis(x, 0, 1, 0);
  Layout layout = x.layout();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 || shape[axis] == layout.shape[axis]) continue;
    if (layout.shape[axis] == 1) {
      layout.access.strides[axis] = 0;
    } else {
      c.builder().guard_equal(layout.shape[axis], shape[axis], "the sizes before and after expand");
    }
    layout.shape[axis] = shape[axis];
  }
  return x.with_layout(std::move(layout));
}

Results narrow(Call& c) {
  const int axis = existing_axis(c, "dim");
  const Size& extent = c.tensor("self").shape()[axis];
  const Size start = c.size("start") + ir::less(c.size("start"), 0) * extent;
  guard_within(c.builder(), start, 0, extent, "the start");
  guard_within(c.builder(), c.size("length"), 0, extent - start, "the length");
  return narrowed(c.tensor("self"), axis, start, c.size("length"));
}

std::vector<Tensor> pieces(Call& c, const std::vector<Size>& lengths) {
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
std::vector<Tensor> even_pieces(Call& c, const Size& length) {
  const auto count = std::ssize(c.node().outputs);
  require(count > 0, "it gives no pieces");
  std::vector<Size> lengths(count, length);
  lengths.back() = c.tensor("self").shape()[existing_axis(c, "dim")] - (count - 1) * length;
  guard_within(c.builder(), lengths.back(), 0, length, "the last piece's length");
  return pieces(c, lengths);
}

Results chunk(Call& c) {
  return even_pieces(c, ir::ceil_divide(c.tensor("self").shape()[existing_axis(c, "dim")], c.size("chunks")));
}

Results unbind(Call& c) {
  std::vector<int> kept = all_axes(c.tensor("self").rank());
  std::erase(kept, existing_axis(c, "dim"));
  std::vector<Tensor> parts = pieces(c, std::vector<Size>(c.node().outputs.size(), 1));
  for (Tensor& part : parts) part = with_axes(part, kept);
  return parts;
}

Results unfold(Call& c) {
  const Tensor& x = c.tensor("self");
  const int axis = existing_axis(c, "dimension");
  const Size size = c.size("size");
  const Size step = c.size("step");
  guard_within(c.builder(), size, 0, x.shape()[axis], "the window's size");
  c.builder().guard(ir::less(0, step), "the step is positive");
  const Tensor starts = narrowed(x, axis, 0, ir::floor_divide(x.shape()[axis] - size, step) + 1, step);
  return with_new_axis(starts, x.rank(), size, x.layout().access.strides[axis]);
}

Results as_strided(Call& c) {
  const Tensor memory = c.tensor("self").memory();
  const Size offset = c.size("storage_offset", c.symbols().size(c.meta("self").storage_offset));
  const Layout layout{c.sizes("size"), {c.sizes("stride"), offset}};
  require(layout.shape.size() == layout.access.strides.size(), "`size` and `stride` differ in length");
  Size last = offset;
  Size smallest = offset;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    last = last + (layout.shape[axis] - 1) * layout.access.strides[axis];
    smallest = ir::min(smallest, ir::min(layout.shape[axis], layout.access.strides[axis]));
  }
  c.builder().guard(ir::less_equal(0, smallest), "sizes, strides and the offset are not negative");
  c.builder().guard(ir::max(ir::less(last, memory.shape()[0]), ir::equal(ir::product(layout.shape), 0)),
                    "the view lies inside its storage");
  return memory.with_layout(layout);
}

constexpr Lowering table[] = {
    {"alias detach lift_fresh positive resolve_conj resolve_neg", [](Call& c) { return c.tensor("self"); }},
    {"to type_as contiguous", converted},
    {"view.default _unsafe_view", [](Call& c) { return viewed(c, c.sizes("size")); }},
    {"view_as", [](Call& c) { return viewed(c, c.tensor("other").shape()); }},
    {"reshape", [](Call& c) { return reshaped(c, c.sizes("shape")); }},
    {"reshape_as", [](Call& c) { return reshaped(c, c.tensor("other").shape()); }},
    {"ravel", [](Call& c) { return reshaped(c, {-1}); }},
    {"flatten", flatten},
    {"unflatten", unflatten},
    {"squeeze", squeeze},
    {"unsqueeze",
     [](Call& c) {
       return with_new_axis(c.tensor("self"), c.axis("dim", c.tensor("self").rank() + 1), 1, 0);
     }},
    {"permute", permute},
    {"transpose swapdims", [](Call& c) { return transposed(c, "dim0", "dim1"); }},
    {"swapaxes", [](Call& c) { return transposed(c, "axis0", "axis1"); }},
    {"t mT", transpose_matrices},
    {"numpy_T", reverse_axes},
    {"movedim moveaxis", move_axes},
    {"expand broadcast_to",
     [](Call& c) {
       c.ignore({"implicit"});
       return expanded(c, c.sizes("size"));
     }},
    {"expand_as", [](Call& c) { return expanded(c, c.tensor("other").shape()); }},
    {"slice", [](Call& c) { return sliced(c, c.tensor("self")); }},
    {"select", [](Call& c) { return selected(c, c.tensor("self")); }},
    {"narrow", narrow},
    {"split.Tensor", [](Call& c) { return even_pieces(c, c.size("split_size")); }},
    {"split.sizes", [](Call& c) { return pieces(c, c.sizes("split_size")); }},
    {"split_with_sizes", [](Call& c) { return pieces(c, c.sizes("split_sizes")); }},
    {"chunk", chunk},
    {"unbind", unbind},
    {"unfold", unfold},
    {"diagonal", [](Call& c) { return diagonal(c, c.tensor("self")); }},
    {"as_strided", as_strided},
};

}  // namespace

std::span<const Lowering> view_lowerings() { return table; }

}  // namespace wootz::pt2
