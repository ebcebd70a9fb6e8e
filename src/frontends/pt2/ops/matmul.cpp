#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "compiler/ops/control_flow.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/lowering.hpp"
#include "frontends/pt2/ops/einsum.hpp"
#include "frontends/pt2/ops/operand.hpp"
#include "frontends/pt2/ops/scalar.hpp"

namespace wootz::pt2 {
namespace {

using ops::Value;

Value product(AtenCall& c, AtenCall::Name left, AtenCall::Name right) {
  return ops::matmul(ops::widen(c.value(left)), ops::widen(c.value(right)));
}

Value plain_product(AtenCall& c, AtenCall::Name right) {
  return ops::convert(product(c, "self", right), c.dtype());
}

bool is_one(AtenCall& c, AtenCall::Name factor) { return !c.has(factor) || c.literal(factor) == 1; }

// The factor is first rounded to `dtype`.
Value scaled(AtenCall& c, Value x, AtenCall::Name factor, DType dtype) {
  return is_one(c, factor) ? x : x * ops::convert(scalar(c, factor, dtype), x.dtype());
}

// beta * self + term. With a beta of 0, even NaN in `self` is ignored.
Value added_to_self(AtenCall& c, Value term, DType factors) {
  const Value sum = term + scaled(c, c.value_as("self", term.dtype()), "beta", factors);
  return is_one(c, "beta") ? sum : select(equals(c.value_as("beta", factors), 0), term, sum);
}

// beta * self + alpha * product. With an alpha of 0, BLAS ignores even NaN in the product. PyTorch calls it
// for float32 and float64, if the condition `uses_blas` holds.
Value added(AtenCall& c, Value product, DType factors, const ir::Size& uses_blas = 1) {
  Value term = scaled(c, product, "alpha", factors);
  if (!is_one(c, "alpha") && !is_half(c.dtype())) {
    const Value may_skip = ops::convert(c.builder().fill_size({}, uses_blas), DType::boolean);
    term = select(may_skip & equals(c.value_as("alpha", factors), 0), 0, term);
  }
  return ops::convert(added_to_self(c, term, factors), c.dtype());
}

Results added_to_each(AtenCall& c) {
  constexpr int64_t fewest_for_blas = 400;
  const Value products = product(c, "batch1", "batch2");
  const ir::Size multiplications = products.extent(1) * products.extent(2) * c.tensor("batch1").shape()[2];
  return added(c, products, products.dtype(), ir::less_equal(fewest_for_blas, multiplications));
}

// In 16 bits, PyTorch rounds each step of this.
Results added_outer(AtenCall& c) {
  const Value column = scaled(c, ops::unsqueeze(c.value_as("vec1", c.dtype()), 1), "alpha", c.dtype());
  return added_to_self(c, column * c.value_as("vec2", c.dtype()), c.dtype());
}

Results added_batches(AtenCall& c) {
  if (!is_half(c.dtype()))
    return added(c, einsum("bik,bkj->ij", {operand(c, "batch1"), operand(c, "batch2")}), c.dtype());
  // PyTorch rounds the sum after each matrix of the batch.
  const Value terms = scaled(c, product(c, "batch1", "batch2"), "alpha", DType::f32);
  const auto remains = [&](Value done) { return done < done.builder().fill_size({}, terms.extent(0)); };
  const auto add_next = [&](ops::Builder& /*body*/, const ops::Values& carried, const ops::Values& seen) {
    const Value sum = carried[1] + ops::slices_at(seen[0], 0, carried[0]);
    const Value done = carried[0] + 1;
    return ops::Iteration{{done, ops::widen(ops::convert(sum, c.dtype()))}, remains(done)};
  };
  const Value none = c.builder().fill_size({}, 0);
  const Value start = added_to_self(c, c.builder().fill({terms.dtype(), c.type().shape}, 0), DType::f32);
  return ops::convert(ops::loop(remains(none), {none, start}, {terms}, add_next)[1], c.dtype());
}

// Labels for einsum(), one for each axis.
std::string letters(char first, int count) {
  require(count <= 26, "it is supported with at most 26 axes");
  std::string labels(count, first);
  std::iota(labels.begin(), labels.end(), first);
  return labels;
}

Value tensordot(Value a, Value b, const std::vector<int>& axes_of_a, const std::vector<int>& axes_of_b) {
  require(axes_of_a.size() == axes_of_b.size(), "the lists of axes differ in length");
  const std::string left = letters('A', a.rank());
  std::string right = letters('a', b.rank());
  for (size_t i = 0; i < axes_of_a.size(); ++i) right[axes_of_b[i]] = left[axes_of_a[i]];
  return einsum(left + "," + right, {a, b});  // Capitals come first in the result.
}

Results inner(AtenCall& c) {
  const Value a = operand(c, "self");
  const Value b = operand(c, "other");
  return ops::convert(
      a.rank() == 0 || b.rank() == 0 ? a * b : tensordot(a, b, {a.rank() - 1}, {b.rank() - 1}), c.dtype());
}

// In 16 bits, PyTorch rounds each step of this.
Results bilinear(AtenCall& c) {
  const Value left = einsum("...i,oij->...oj", {c.value("input1"), c.value("weight")});
  const Value sums = einsum("...oj,...j->...o", {left, c.value("input2")});
  return c.has("bias") ? sums + c.value_as("bias", c.dtype()) : sums;
}

// What bilinear decomposes to. Each operand lacks the axes that its `expand` lists.
Results trilinear(AtenCall& c) {
  c.ignore({"unroll_dim"});
  const int rank = c.tensor("i1").rank() + static_cast<int>(c.integers("expand1").size());
  const auto without = [&](AtenCall::Name name) {
    std::string labels = letters('a', rank);
    for (const int axis : c.axes(name, rank)) std::erase(labels, static_cast<char>('a' + axis));
    return labels;
  };
  const std::string equation = fmt::format("{},{},{}->{}", without("expand1"), without("expand2"),
                                           without("expand3"), without("sumdim"));
  return ops::convert(einsum(equation, {operand(c, "i1"), operand(c, "i2"), operand(c, "i3")}), c.dtype());
}

Results einstein_sum(AtenCall& c) {
  c.ignore({"path"});  // Only the order of the sums.
  const std::string equation = c.text("equation", "");
  if (const std::vector<Argument>& tensors = c.argument("tensors").items; tensors.size() == 1) {
    if (const std::optional<Tensor> view = einsum_view(equation, c.scope().tensor(tensors[0]))) return *view;
  }
  std::vector<Value> operands = c.values("tensors");
  for (Value& x : operands) x = ops::convert(x, c.dtype());
  return einsum(equation, operands);
}

// PyTorch rounds the products, unless it can make one dot product of them.
Results vector_dot(AtenCall& c) {
  Value products = operand(c, "x") * operand(c, "y");
  if (c.tensor("x").rank() != 1 || c.tensor("y").rank() != 1) products = ops::convert(products, c.dtype());
  const int axis = c.axis("dim", products.rank(), -1);
  return ops::convert(
      products.rank() == 0 ? products : ops::reduce(ir::ScalarOp::add, products, {axis}, false), c.dtype());
}

Results attention(AtenCall& c) {
  require(c.real("dropout_p", 0) == 0,
          "dropout_p above 0 is not supported; call model.eval() before exporting");
  c.ignore({"enable_gqa"});  // The numbers of heads say it.
  const auto attend = [&](Value query, Value key, Value value, double scale) {
    return ops::attention(query, key, value, c.optional_value("attn_mask"), scale, c.flag("is_causal"));
  };
  const Value query = c.value("query");
  if (c.has("scale") || query.extent(-1).is_static()) {
    const double scale =
        c.has("scale") ? c.real("scale") : 1 / std::sqrt(static_cast<double>(query.extent(-1).value()));
    return attend(query, c.value("key"), c.value("value"), scale);
  }
  // The primitive's scale is a constant, so the queries take that of a dynamic head size.
  const Value wide = ops::widen(query);
  const Value root = sqrt(ops::convert(c.builder().fill_size({}, query.extent(-1)), wide.dtype()));
  return ops::convert(attend(wide / root, ops::widen(c.value("key")), ops::widen(c.value("value")), 1),
                      query.dtype());
}

constexpr Lowering matmul_table[] = {
    {"linear",
     [](AtenCall& c) { return ops::linear(c.value("input"), c.value("weight"), c.optional_value("bias")); }},
    {"matmul linalg_matmul vdot", [](AtenCall& c) { return plain_product(c, "other"); }},
    {"mm bmm", [](AtenCall& c) { return plain_product(c, "mat2"); }},
    {"mv", [](AtenCall& c) { return plain_product(c, "vec"); }},
    {"dot", [](AtenCall& c) { return plain_product(c, "tensor"); }},
    {"_int_mm", [](AtenCall& c) { return ops::matmul(operand(c, "self"), operand(c, "mat2")); }},
    {"outer ger",
     [](AtenCall& c) {
       return ops::unsqueeze(c.value_as("self", c.dtype()), 1) * c.value_as("vec2", c.dtype());
     }},
    {"addmm", [](AtenCall& c) { return added(c, product(c, "mat1", "mat2"), ops::wide_dtype(c.dtype())); }},
    {"addmv", [](AtenCall& c) { return added(c, product(c, "mat", "vec"), c.dtype()); }},
    {"addr", added_outer},
    {"baddbmm", added_to_each},
    {"addbmm", added_batches},
    {"inner", inner},
    {"linalg_vecdot", vector_dot},
    {"tensordot",
     [](AtenCall& c) {
       const Value a = c.value("self");
       const Value b = c.value("other");
       return ops::convert(tensordot(a, b, c.axes("dims_self", a.rank()), c.axes("dims_other", b.rank())),
                           c.dtype());
     }},
    {"bilinear", bilinear},
    {"_trilinear", trilinear},
    {"einsum", einstein_sum},
    {"scaled_dot_product_attention", attention},
};

}  // namespace

std::span<const Lowering> matmul_lowerings() { return matmul_table; }

}  // namespace wootz::pt2
