#include <cmath>

#include "base/error.hpp"
#include "ir/activation_ops.hpp"
#include "ir/math_ops.hpp"
#include "ir/nn_ops.hpp"
#include "ir/shape_ops.hpp"
#include "pt2/lowering.hpp"
#include "pt2/ops/einsum.hpp"

namespace wootz::pt2 {
namespace {

using ir::Value;

Value product(Call& c, Call::Name left, Call::Name right) {
  return ir::matmul(ir::widen(c.value(left)), ir::widen(c.value(right)));
}

Value plain_product(Call& c, Call::Name right) { return ir::convert(product(c, "self", right), c.dtype()); }

// beta * self + alpha * (left @ right). With a beta of 0, even NaN in `self` is ignored.
Value added_product(Call& c, Call::Name left, Call::Name right) {
  const Value addend = ir::widen(c.value("self"));
  const double beta = c.real("beta", 1);
  const Value scaled = ir::scaled(product(c, left, right), c.real("alpha", 1));
  return ir::convert(beta == 0 ? scaled : scaled + ir::scaled(addend, beta), c.dtype());
}

Results attention(Call& c) {
  require(c.real("dropout_p", 0) == 0,
          "dropout_p above 0 is not supported; call model.eval() before exporting");
  c.ignore({"enable_gqa"});  // The numbers of heads say it.
  const auto attend = [&](Value query, Value key, Value value, double scale) {
    return ir::attention(query, key, value, c.optional_value("attn_mask"), scale, c.flag("is_causal"));
  };
  const Value query = c.value("query");
  if (c.has("scale") || query.extent(-1).is_static()) {
    const double scale =
        c.has("scale") ? c.real("scale") : 1 / std::sqrt(static_cast<double>(query.extent(-1).value()));
    return attend(query, c.value("key"), c.value("value"), scale);
  }
  // The primitive's scale is a constant, so the queries take that of a dynamic head size.
  const Value wide = ir::widen(query);
  const Value root = ir::pointwise(ir::ScalarOp::sqrt,
                                   {ir::convert(c.builder().fill_size({}, query.extent(-1)), wide.dtype())});
  return ir::convert(attend(wide / root, ir::widen(c.value("key")), ir::widen(c.value("value")), 1),
                     query.dtype());
}

constexpr Lowering table[] = {
    {"linear",
     [](Call& c) { return ir::linear(c.value("input"), c.value("weight"), c.optional_value("bias")); }},
    {"matmul", [](Call& c) { return plain_product(c, "other"); }},
    {"mm bmm", [](Call& c) { return plain_product(c, "mat2"); }},
    {"mv", [](Call& c) { return plain_product(c, "vec"); }},
    {"dot", [](Call& c) { return plain_product(c, "tensor"); }},
    {"outer",
     [](Call& c) { return ir::unsqueeze(c.value_as("self", c.dtype()), 1) * c.value_as("vec2", c.dtype()); }},
    {"addmm", [](Call& c) { return added_product(c, "mat1", "mat2"); }},
    {"addmv", [](Call& c) { return added_product(c, "mat", "vec"); }},
    {"baddbmm", [](Call& c) { return added_product(c, "batch1", "batch2"); }},
    {"einsum",
     [](Call& c) {
       c.ignore({"path"});  // Only the order of the sums.
       return einsum(c.text("equation", ""), c.values("tensors"));
     }},
    {"scaled_dot_product_attention", attention},
};

}  // namespace

std::span<const Lowering> matmul_lowerings() { return table; }

}  // namespace wootz::pt2
