#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/rows.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that lay tensors out as stacks, grids, diagonals and blocks.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

// NumPy's rule: a vector becomes a row, and a matrix gets a last axis.
Shape at_least(Shape shape, int rank) {
  while (std::ssize(shape) < std::min(rank, 2)) shape.insert(shape.begin(), 1);
  if (std::ssize(shape) < rank) shape.emplace_back(1);
  return shape;
}

std::vector<Tensor> listed_tensors(AtenCall& c) {
  std::vector<Tensor> tensors;
  for (const Argument& item : c.argument("tensors").items) tensors.push_back(c.scope().tensor(item));
  require(!tensors.empty(), "`tensors` holds no tensors");
  return tensors;
}

template <int rank>
Results with_rank(AtenCall& c) {
  std::vector<Tensor> tensors = c.has("self") ? std::vector{c.tensor("self")} : listed_tensors(c);
  for (Tensor& x : tensors) x = x.reshaped(at_least(x.shape(), rank));
  return tensors;
}

template <int rank, int axis>
Results stack(AtenCall& c) {
  std::vector<Value> parts = c.values("tensors");
  for (Value& part : parts) part = reshape(part, at_least(part.shape(), rank));
  return concatenated(parts, std::min(axis, parts[0].rank() - 1), c.dtype());
}

Results stack_columns(AtenCall& c) {
  std::vector<Value> parts = c.values("tensors");
  for (Value& part : parts) {
    if (part.rank() < 2) part = reshape(part, {product(part.shape()), 1});
  }
  return concatenated(parts, 1, c.dtype());
}

Results broadcast_tensors(AtenCall& c) {
  std::vector<Tensor> tensors = listed_tensors(c);
  Shape shape;
  for (const Tensor& x : tensors) shape = ops::broadcast_shapes(shape, x.shape());
  for (Tensor& x : tensors) x = expanded(x, shape);
  return tensors;
}

// Each vector along an axis of its own, and repeated along the others.
std::vector<Tensor> grids(std::vector<Tensor> vectors) {
  Shape shape;
  for (const Tensor& x : vectors) shape.push_back(product(x.shape()));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Layout& source = vectors[axis].layout();
    require(source.shape.size() <= 1, "it takes only vectors and numbers");
    Layout grid{shape, {std::vector<Size>(shape.size()), source.access.offset}};
    if (!source.shape.empty()) grid.access.strides[axis] = source.access.strides[0];
    vectors[axis] = vectors[axis].with_layout(grid);
  }
  return vectors;
}

Results meshgrid(AtenCall& c) {
  std::vector<Tensor> tensors = listed_tensors(c);
  if (c.text("indexing", "ij") != "xy" || tensors.size() < 2) return grids(tensors);
  std::swap(tensors[0], tensors[1]);
  tensors = grids(tensors);
  std::swap(tensors[0], tensors[1]);
  return tensors;
}

Results cartesian_product(AtenCall& c) {
  const std::vector<Tensor> vectors = listed_tensors(c);
  if (vectors.size() == 1) return vectors;
  std::vector<Value> columns;
  for (const Tensor& grid : grids(vectors))
    columns.push_back(reshape(grid.read(), {product(grid.shape()), 1}));
  return concat(columns, 1);
}

Results rotate(AtenCall& c) {
  Value x = c.value("self");
  const std::vector<int> plane = c.has("dims") ? c.axes("dims", x.rank()) : std::vector{0, 1};
  require(plane.size() == 2, "`dims` does not name two axes");
  for (int64_t turns = c.integer("k", 1) & 3; turns > 0; --turns)
    x = transpose(mirrored(x, plane[1]), plane[0], plane[1]);
  return x;
}

// Zeros, with the last axis of `x` along a diagonal of two new axes.
Value on_diagonal(Value x, const Size& offset, int rows, int columns) {
  require(rows != columns, "dim1 and dim2 are the same axis");
  const Size side = x.extent(-1) + ir::max(offset, -offset);
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  for (const int axis : {std::min(rows, columns), std::max(rows, columns)})
    shape.insert(shape.begin() + axis, side);
  const Tensor matrices(x.builder().fill({x.dtype(), shape}, 0));
  diagonal_of(matrices, offset, rows, columns).write(x);
  return matrices.read();
}

Results diag_embed(AtenCall& c) {
  const Value x = c.value("self");
  return on_diagonal(x, c.size("offset", 0), c.axis("dim1", x.rank() + 1, -2),
                     c.axis("dim2", x.rank() + 1, -1));
}

Results diagflat(AtenCall& c) {
  const Value x = c.value("self");
  return on_diagonal(flattened(x), c.size("offset", 0), 0, 1);
}

Value diagonal_of_matrix(AtenCall& c) {
  require(c.tensor("self").rank() == 2, "it takes a matrix");
  return diagonal_of(c.tensor("self"), c.size("diagonal", 0), 0, 1).read();
}

Results diag(AtenCall& c) {
  const Value x = c.value("self");
  return x.rank() == 1 ? on_diagonal(x, c.size("diagonal", 0), 0, 1) : diagonal_of_matrix(c);
}

// The diagonal of all axes at once. Wrapped, it starts again under each square of a tall matrix.
Results fill_diagonal(AtenCall& c) {
  const Value x = c.value("self");
  Value rows = positions(c.builder(), x.extent(0), 0, x.rank());
  if (c.flag("wrap") && x.rank() == 2) rows = remainder(rows, c.builder().fill_size({}, x.extent(1) + 1));
  Value chosen = c.builder().fill_integer({DType::boolean}, 1);
  for (int axis = 1; axis < x.rank(); ++axis)
    chosen = chosen & equals(rows, positions(c.builder(), x.extent(axis), axis, x.rank()));
  return select(chosen, scalar(c, "fill_value", x.dtype()), x);
}

Results block_diagonal(AtenCall& c) {
  std::vector<Value> blocks = c.values("tensors");
  Size width = 0;
  for (Value& block : blocks) {
    block = reshape(convert(block, c.dtype()), at_least(block.shape(), 2));
    width = width + block.extent(1);
  }
  Size start = 0;
  for (Value& block : blocks) {
    const Size end = start + block.extent(1);
    block = pad(block, {0, start}, {0, width - end});
    start = end;
  }
  return concat(blocks, 0);
}

// An outer product whose axes alternate between the operands, and then merge in pairs.
Results kronecker_product(AtenCall& c) {
  Value a = c.value_as("self", c.dtype());
  Value b = c.value_as("other", c.dtype());
  while (a.rank() < b.rank()) a = unsqueeze(a, 0);
  while (b.rank() < a.rank()) b = unsqueeze(b, 0);
  Shape merged = a.shape();
  for (int axis = a.rank() - 1; axis >= 0; --axis) {
    merged[axis] = merged[axis] * b.extent(axis);
    a = unsqueeze(a, axis + 1);
    b = unsqueeze(b, axis);
  }
  return reshape(a * b, merged);
}

// As in PyTorch, 16-bit floats round each product.
Value cross_product(AtenCall& c, int64_t default_axis) {
  const std::vector<Value> both = ops::broadcast_together({c.value("self"), c.value("other")});
  const int axis = c.axis("dim", both[0].rank(), static_cast<int>(default_axis));
  c.builder().guard_equal(both[0].extent(axis), 3, "the length of a cross product's vectors and 3");
  const auto term = [&](int i, int j) {
    return slice(both[0], axis, i % 3, 1) * slice(both[1], axis, j % 3, 1);
  };
  const auto component = [&](int i) { return term(i + 1, i + 2) - term(i + 2, i + 1); };
  return ops::concat({component(0), component(1), component(2)}, axis);
}

// By default along the first axis of size 3.
Results cross(AtenCall& c) {
  if (c.has("dim")) return cross_product(c, 0);
  const Shape& shape = c.tensor("self").shape();
  const auto first = std::ranges::find(shape, Size(3));
  for (auto earlier = shape.begin(); earlier != first; ++earlier)
    c.builder().guard(1 - ir::equal(*earlier, 3),
                      fmt::format("the size {}, which cross passed over, is not 3", *earlier));
  return cross_product(c, first - shape.begin());
}

constexpr Lowering arrangement_table[] = {
    {"atleast_1d", with_rank<1>},
    {"atleast_2d", with_rank<2>},
    {"atleast_3d", with_rank<3>},
    {"hstack", stack<1, 1>},
    {"vstack row_stack", stack<2, 0>},
    {"dstack", stack<3, 2>},
    {"column_stack", stack_columns},
    {"broadcast_tensors", broadcast_tensors},
    {"meshgrid", meshgrid},
    {"cartesian_prod", cartesian_product},
    {"flipud", [](AtenCall& c) { return mirrored(c.value("self"), 0); }},
    {"fliplr", [](AtenCall& c) { return mirrored(c.value("self"), 1); }},
    {"rot90", rotate},
    {"diag", diag},
    {"diag_embed", diag_embed},
    {"diagflat", diagflat},
    {"fill_diagonal", fill_diagonal},
    {"trace",
     [](AtenCall& c) {
       const Value terms = convert(diagonal_of_matrix(c), ops::accumulation_dtype(c.dtype()));
       return convert(reduce(ir::ScalarOp::add, terms, {0}, false), c.dtype());
     }},
    {"block_diag", block_diagonal},
    {"kron", kronecker_product},
    {"cross", cross},
    {"linalg_cross", [](AtenCall& c) { return cross_product(c, -1); }},
};

}  // namespace

std::span<const Lowering> arrangement_lowerings() { return arrangement_table; }

}  // namespace wootz::pt2
