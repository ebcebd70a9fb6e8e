#include <algorithm>

#include "base/error.hpp"
#include "compiler/ops/einsum.hpp"
#include "compiler/ops/formula.hpp"
#include "compiler/ops/linear_algebra.hpp"
#include "compiler/ops/nn.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/ops/transformer.hpp"
#include "frontends/pt2/lowering.hpp"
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

// beta * self + alpha * product, of `depth` terms. Without any, even an infinite alpha is ignored. With an
// alpha of 0, BLAS ignores even NaN in the product. PyTorch calls it for float32 and float64, if the
// condition `uses_blas` holds.
Value added(AtenCall& c, Value product, const ir::Size& depth, DType factors, const ir::Size& uses_blas = 1) {
  Value term = scaled(c, product, "alpha", factors);
  if (!is_one(c, "alpha") && !is_half(c.dtype())) {
    const Value may_skip = ops::size_as(c.builder(), uses_blas, DType::boolean);
    term = select(may_skip & equals(c.value_as("alpha", factors), 0), 0, term);
  }
  if (!is_one(c, "alpha") && depth.range().min == 0)
    term = select(ops::size_as(c.builder(), depth, DType::boolean), term, 0);
  return ops::convert(added_to_self(c, term, factors), c.dtype());
}

Results added_product(AtenCall& c, AtenCall::Name left, AtenCall::Name right, DType factors) {
  return added(c, product(c, left, right), c.tensor(left).shape().back(), factors);
}

Results added_to_each(AtenCall& c) {
  constexpr int64_t fewest_for_blas = 400;
  const Value products = product(c, "batch1", "batch2");
  const ir::Size depth = c.tensor("batch1").shape()[2];
  const ir::Size multiplications = products.extent(1) * products.extent(2) * depth;
  return added(c, products, depth, products.dtype(), ir::less_equal(fewest_for_blas, multiplications));
}

// In 16 bits, PyTorch rounds each step of this.
Results added_outer(AtenCall& c) {
  const Value column = scaled(c, ops::unsqueeze(c.value_as("vec1", c.dtype()), 1), "alpha", c.dtype());
  return added_to_self(c, column * c.value_as("vec2", c.dtype()), c.dtype());
}

Results added_batches(AtenCall& c) {
  if (!is_half(c.dtype())) {
    const Value left = operand(c, "batch1");
    const Value sums = ops::einsum("bik,bkj->ij", {left, operand(c, "batch2")});
    return added(c, sums, left.extent(0) * left.extent(2), c.dtype());
  }
  // PyTorch rounds the sum after each matrix of the batch.
  const Value terms = scaled(c, product(c, "batch1", "batch2"), "alpha", DType::f32);
  const Value start = added_to_self(c, c.builder().fill({terms.dtype(), c.type().shape}, 0), DType::f32);
  return ops::sum_rounding_each(start, terms, c.dtype());
}

Results inner(AtenCall& c) {
  return ops::convert(ops::inner_product(operand(c, "self"), operand(c, "other")), c.dtype());
}

Results bilinear(AtenCall& c) {
  return ops::bilinear(c.value("input1"), c.value("input2"), c.value("weight"), c.optional_value("bias"));
}

// What bilinear decomposes to.
Results trilinear(AtenCall& c) {
  c.ignore({"unroll_dim"});
  const int rank = c.tensor("i1").rank() + static_cast<int>(c.integers("expand1").size());
  const std::vector<ops::PartialFactor> factors = {{operand(c, "i1"), c.axes("expand1", rank)},
                                                   {operand(c, "i2"), c.axes("expand2", rank)},
                                                   {operand(c, "i3"), c.axes("expand3", rank)}};
  return ops::convert(ops::sum_of_products(factors, rank, c.axes("sumdim", rank)), c.dtype());
}

// With one operand and nothing to sum, PyTorch gives a view.
Results einstein_sum(AtenCall& c) {
  c.ignore({"path"});  // Only the order of the sums.
  const std::string equation = c.text("equation", "");
  if (const std::vector<Argument>& tensors = c.argument("tensors").items; tensors.size() == 1) {
    const Tensor& x = c.scope().tensor(tensors[0]);
    if (const std::optional<Layout> view = ops::einsum_view(c.builder(), equation, x.layout()))
      return x.with_layout(*view);
  }
  return ops::einsum(equation, c.values_as("tensors", c.dtype()));
}

Results vector_dot(AtenCall& c) {
  const Value x = c.value_as("x", c.dtype());
  const Value y = c.value_as("y", c.dtype());
  return ops::vector_dot(x, y, c.axis("dim", std::max(x.rank(), y.rank()), -1));
}

Results attention(AtenCall& c) {
  require(c.real("dropout_p", 0) == 0,
          "dropout_p above 0 is not supported; call model.eval() before exporting");
  c.ignore({"enable_gqa"});  // The numbers of heads say it.
  const Value query = c.value("query");
  const Value key = c.value("key");
  const Value value = c.value("value");
  const ops::OptionalValue mask = c.optional_value("attn_mask");
  return c.has("scale") ? ops::attention(query, key, value, mask, c.real("scale"), c.flag("is_causal"))
                        : ops::scaled_attention(query, key, value, mask, c.flag("is_causal"));
}

Value grouped_product(AtenCall& c, AtenCall::Name rows, AtenCall::Name matrices) {
  c.ignore({"out_dtype"});  // The export records the result's.
  return ops::grouped_matmul(c.value(rows), c.value(matrices), c.value("offs"), c.dtype());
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
       return ops::outer_product(c.value_as("self", c.dtype()), c.value_as("vec2", c.dtype()));
     }},
    {"addmm", [](AtenCall& c) { return added_product(c, "mat1", "mat2", ops::wide_dtype(c.dtype())); }},
    {"addmv", [](AtenCall& c) { return added_product(c, "mat", "vec", c.dtype()); }},
    {"addr", added_outer},
    {"baddbmm", added_to_each},
    {"addbmm", added_batches},
    {"inner", inner},
    {"linalg_vecdot", vector_dot},
    {"tensordot",
     [](AtenCall& c) {
       const Value a = c.value("self");
       const Value b = c.value("other");
       return ops::convert(
           ops::tensordot(a, b, c.axes("dims_self", a.rank()), c.axes("dims_other", b.rank())), c.dtype());
     }},
    {"bilinear", bilinear},
    {"_trilinear", trilinear},
    {"einsum", einstein_sum},
    {"scaled_dot_product_attention", attention},
    {"_grouped_mm", [](AtenCall& c) { return grouped_product(c, "self", "mat2"); }},
    // What `transformers` exports in its place for dtypes other than bfloat16.
    {"transformers.grouped_mm_fallback.default",
     [](AtenCall& c) { return grouped_product(c, "input", "weight"); }},
};

}  // namespace

std::span<const Lowering> matmul_lowerings() { return matmul_table; }

}  // namespace wootz::pt2
