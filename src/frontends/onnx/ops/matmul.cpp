#include "frontends/onnx/ops/matmul.hpp"

#include "base/joined.hpp"
#include "compiler/ops/activation.hpp"
#include "compiler/ops/counting.hpp"
#include "compiler/ops/determinant.hpp"
#include "compiler/ops/linear_algebra.hpp"
#include "frontends/onnx/ops/elementwise.hpp"
#include "frontends/onnx/ops/movement.hpp"

namespace wootz::onnx {
namespace {

using ir::Shape;
using ir::Size;
using ops::Value;

// ops::einsum trusts its caller for the characters.
void check_einsum_equation(std::string equation) {
  constexpr size_t longest = 1024;
  require(equation.size() <= longest, "its equation has more than {} characters", longest);
  std::erase(equation, ' ');
  if (const size_t arrow = equation.find("->"); arrow != equation.npos) equation.replace(arrow, 2, ",");
  bool has_ellipsis = false;
  for (size_t i = 0; i < equation.size(); ++i) {
    const char letter = equation[i];
    if (letter == ',') {
      has_ellipsis = false;
    } else if (equation.compare(i, 3, "...") == 0 && !std::exchange(has_ellipsis, true)) {
      i += 2;
    } else {
      require((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z'),
              "its equation has '{}' where a letter must be", escaped(std::string(1, letter)));
    }
  }
}

Results lower_einsum(OnnxCall& c) {
  require(c.has("equation"), "it lacks its attribute equation");
  const std::string equation = c.text("equation", "");
  check_einsum_equation(equation);
  return in_input_type(c, ops::einsum(equation, widened_inputs(c)));
}

// The selections are sorted by group, so that each group's weights are read once.
Results lower_grouped_matmul(OnnxCall& c) {
  constexpr int64_t most_groups = 4096;
  const Value x = c.value(0);
  Value weights = input_typed_as(c, 1);
  const Value chosen = convert(c.value(2), DType::i64);
  require(x.rank() == 2 && weights.rank() == 3 && chosen.rank() == 2, "it cannot multiply {} by {} at {}",
          x.type(), weights.type(), chosen.type());
  if (c.flag("transB")) weights = transpose(weights, 1, 2);
  const int64_t groups = c.fixed(weights.extent(0), "the number of groups");
  require(groups <= most_groups, "it has more than {} groups", most_groups);
  c.builder().guard_equal(x.extent(0), chosen.extent(0), "the rows of its input and of its indices");

  const Value flat = flattened(chosen);
  const Value order = sorted_positions(flat, flat.extent(0), false);
  const Value ends = scan(ir::ScalarOp::add, tally(flat, groups, c.builder().fill_size({}, 1)), 0);
  const Value rows = slices_at(x, 0, order / c.builder().fill_size({}, max(chosen.extent(1), 1)));
  const Value sorted = grouped_matmul(rows, weights, ends, ops::wide_dtype(x.dtype()));
  Value result = slices_at(sorted, 0, placed(like(order, 0), order, places_in_rows(order), false));
  if (c.has(3)) {
    const Value bias =
        assume_shape(input_typed_as(c, 3), {groups, weights.extent(2)}, "the sizes of its bias and weights");
    result = result + widen(slices_at(bias, 0, flat));
  }
  return in_input_type(c, reshape(result, joined(chosen.shape(), {weights.extent(2)})));
}

constexpr Lowering matmul_table[] = {
    {"MatMul",
     [](OnnxCall& c) {
       return in_input_type(c, broadcast_matmul(c, widen(c.value(0)), widen(input_typed_as(c, 1))));
     }},
    {"Gemm", [](OnnxCall& c) { return in_input_type(c, general_matmul(c)); }},
    {"Einsum", lower_einsum},
    {"GroupedMatMul", lower_grouped_matmul},
    {"Det", map_floats<ops::determinant>},
};

}  // namespace

Value broadcast_matmul(OnnxCall& c, Value a, Value b) {
  if (a.rank() > 2 && b.rank() > 2) {
    const Shape batch =
        c.broadcaster().common_shape(ir::without_last(a.shape(), 2), ir::without_last(b.shape(), 2));
    for (Value* x : {&a, &b}) *x = c.broadcaster().stretch(*x, joined(batch, {x->extent(-2), x->extent(-1)}));
  }
  return matmul(a, b);
}

Value general_matmul(OnnxCall& c) {
  Value a = widen(c.value(0));
  Value b = widen(input_typed_as(c, 1));
  require(b.rank() == 2, "its input B must be a matrix, not {}", b.type());
  if (c.flag("transA") && a.rank() > 1) a = transpose(a, -2, -1);
  if (c.flag("transB")) b = transpose(b, 0, 1);
  const double alpha = c.real("alpha", 1);
  const double beta = c.real("beta", 1);
  const DType dtype = is_float(a.dtype()) || (alpha == 1 && beta == 1) ? a.dtype() : DType::f64;
  const Value product = scaled(convert(matmul(a, b), dtype), alpha);
  c.ignore(2);  // With a beta of 0, even if it has NaN.
  if (!c.has(2) || beta == 0) return product;
  const Value term = scaled(convert(input_typed_as(c, 2), dtype), beta);
  return product + c.broadcaster().stretch(term, product.shape());
}

std::span<const Lowering> matmul_lowerings() { return matmul_table; }

}  // namespace wootz::onnx
