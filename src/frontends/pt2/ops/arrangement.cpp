#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/arrangement.hpp"
#include "compiler/ops/layout.hpp"
#include "compiler/ops/linear_algebra.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/rows.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/axis.hpp"
#include "frontends/pt2/ops/scalar.hpp"

// Operators that lay tensors out as stacks, grids, diagonals and blocks.

namespace wootz::pt2 {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

std::vector<Tensor> listed_tensors(AtenCall& c) {
  std::vector<Tensor> tensors;
  for (const Argument& item : c.argument("tensors").items) tensors.push_back(c.scope().tensor(item));
  require(!tensors.empty(), "`tensors` holds no tensors");
  return tensors;
}

template <int rank>
Results with_rank(AtenCall& c) {
  std::vector<Tensor> tensors = c.has("self") ? std::vector{c.tensor("self")} : listed_tensors(c);
  for (Tensor& x : tensors) x = x.reshaped(ops::at_least(x.shape(), rank));
  return tensors;
}

template <int rank, int axis>
Results stack(AtenCall& c) {
  std::vector<Value> parts = c.values("tensors");
  for (Value& part : parts) part = reshape(part, ops::at_least(part.shape(), rank));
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

std::vector<Tensor> grids(std::vector<Tensor> vectors) {
  std::vector<Layout> layouts;
  for (const Tensor& x : vectors) layouts.push_back(x.layout());
  layouts = ops::mesh_grids(layouts);
  for (size_t i = 0; i < vectors.size(); ++i) vectors[i] = vectors[i].with_layout(layouts[i]);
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
  const Value x = c.value("self");
  const std::vector<int> plane = c.has("dims") ? c.axes("dims", x.rank()) : std::vector{0, 1};
  require(plane.size() == 2, "`dims` does not name two axes");
  return ops::rotate(x, plane[0], plane[1], c.integer("k", 1));
}

Results diag_embed(AtenCall& c) {
  const Value x = c.value("self");
  return ops::on_diagonal(x, c.size("offset", 0), c.axis("dim1", x.rank() + 1, -2),
                          c.axis("dim2", x.rank() + 1, -1));
}

Results diagflat(AtenCall& c) {
  const Value x = c.value("self");
  return ops::on_diagonal(ops::flattened(x), c.size("offset", 0), 0, 1);
}

Value diagonal_of_matrix(AtenCall& c) {
  require(c.tensor("self").rank() == 2, "it takes a matrix");
  return diagonal_of(c.tensor("self"), c.size("diagonal", 0), 0, 1).read();
}

Results diag(AtenCall& c) {
  const Value x = c.value("self");
  return x.rank() == 1 ? ops::on_diagonal(x, c.size("diagonal", 0), 0, 1) : diagonal_of_matrix(c);
}

Results fill_diagonal(AtenCall& c) {
  const Value x = c.value("self");
  return ops::fill_diagonal(x, scalar(c, "fill_value", x.dtype()), c.flag("wrap"));
}

Results block_diagonal(AtenCall& c) { return ops::block_diagonal(c.values_as("tensors", c.dtype())); }

Results kronecker_product(AtenCall& c) {
  return ops::kronecker_product(c.value_as("self", c.dtype()), c.value_as("other", c.dtype()));
}

Value cross_product(AtenCall& c, int64_t default_axis) {
  const Value a = c.value("self");
  const Value b = c.value("other");
  return ops::cross_product(a, b,
                            c.axis("dim", std::max(a.rank(), b.rank()), static_cast<int>(default_axis)));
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
    {"flipud", [](AtenCall& c) { return ops::flip(c.value("self"), 0); }},
    {"fliplr", [](AtenCall& c) { return ops::flip(c.value("self"), 1); }},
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
