#include "frontends/pt2/ops/axis.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/strides.hpp"

namespace wootz::pt2 {
namespace {

using ir::Size;

int axis_of(AtenCall& c, const Tensor& x) {
  require(x.rank() > 0, "a tensor of rank 0 has no axis");
  return c.axis("dim", x.rank(), 0);
}

}  // namespace

Tensor narrowed(const Tensor& x, int axis, const Size& start, const Size& count, const Size& step) {
  return x.with_layout(ops::narrowed(x.layout(), axis, start, count, step));
}

Tensor sliced(AtenCall& c, const Tensor& x) {
  const int axis = axis_of(c, x);
  const Size& extent = x.shape()[axis];
  const Size start = ops::clamped_bound(c.size("start", 0), extent);
  const Size end = ops::clamped_bound(c.size("end", INT64_MAX), extent);
  const Size step = c.size("step", 1);
  c.builder().guard(ir::less(0, step), "the step of a slice is positive");
  learn_offset(c, 0, axis, start);
  return narrowed(x, axis, start, ir::ceil_divide(ir::max(end - start, 0), step), step);
}

Tensor selected(AtenCall& c, const Tensor& x) {
  const int axis = axis_of(c, x);
  const Size& extent = x.shape()[axis];
  const Size index = c.size("index");
  ops::guard_within(c.builder(), index, -extent, extent - 1, "the index");
  const Size start = index + ir::less(index, 0) * extent;
  learn_offset(c, 0, axis, start);
  return x.with_layout(ops::without_axis(ops::narrowed(x.layout(), axis, start, 1), axis));
}

void learn_offset(AtenCall& c, size_t result, int axis, const Size& start) {
  if (result >= c.node().outputs.size()) return;
  const SymInt& offset = c.scope().meta(c.node().outputs[result].name).storage_offset;
  const TensorMeta& self = c.meta("self");
  if (!offset.expression.starts_with("Symbol('u") || axis >= std::ssize(self.strides)) return;
  Symbols& symbols = c.symbols();
  symbols.learn(offset, symbols.size(self.storage_offset) + start * symbols.size(self.strides[axis]));
}

Tensor diagonal(AtenCall& c, const Tensor& x) {
  return diagonal_of(x, c.size("offset", 0), c.axis("dim1", x.rank(), 0), c.axis("dim2", x.rank(), 1));
}

Tensor diagonal_of(const Tensor& x, const Size& offset, int rows, int columns) {
  return x.with_layout(ops::diagonal_of(x.layout(), offset, rows, columns));
}

Tensor strided(AtenCall& c, const Tensor& x) {
  c.has("storage_offset") ? pin_storage(c) : pin_strides(c);
  const Size offset = c.size("storage_offset", c.symbols().size(c.meta("self").storage_offset));
  const Layout layout{c.sizes("size"), {c.sizes("stride"), offset}};
  require(layout.shape.size() == layout.access.strides.size(), "`size` and `stride` differ in length");
  if (ir::product(layout.shape) == 0) return x.with_layout(Layout::dense(layout.shape));
  const Tensor memory = x.memory();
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

Tensor expanded(const Tensor& x, const ir::Shape& shape) {
  require(x.rank() <= std::ssize(shape), "it cannot remove axes");
  Layout layout = x.layout();
  const size_t added = shape.size() - layout.shape.size();
  layout.shape.insert(layout.shape.begin(), added, 1);
  layout.access.strides.insert(layout.access.strides.begin(), added, 0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1 || shape[axis] == layout.shape[axis]) continue;
    if (layout.shape[axis] == 1) {
      layout.access.strides[axis] = 0;
    } else {
      x.builder().guard_equal(layout.shape[axis], shape[axis], "the sizes before and after expand");
    }
    layout.shape[axis] = shape[axis];
  }
  return x.with_layout(std::move(layout));
}

ops::Value concatenated(std::vector<ops::Value> parts, int axis, DType dtype) {
  if (std::ranges::any_of(parts, [](ops::Value part) { return part.rank() > 1; }))
    std::erase_if(parts, [](ops::Value part) { return part.shape() == ir::Shape{0}; });
  for (ops::Value& part : parts) part = ops::convert(part, dtype);
  return ops::concat(parts, axis);
}

}  // namespace wootz::pt2
