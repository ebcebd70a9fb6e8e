// Matmul and convolution, of floats and of bytes.

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/primitives/byte_matmul.hpp"
#include "compiler/ir/primitives/quantized_panels.hpp"
#include "compiler/ir/primitives/winograd.hpp"
#include "compiler/ir/reference/contraction.hpp"
#include "compiler/ir/reference/scalar.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

Shape matrix_shape(const Size& rows, const Size& columns, bool packed, bool paired) {
  if (paired) return {ceil_divide(columns, panel_width), floor_divide(rows, 2), 2 * panel_width};
  return packed ? Shape{ceil_divide(columns, panel_width), rows, panel_width} : Shape{rows, columns};
}

void check_pairs(const TypeRule& rule, bool packed, const Size& run) {
  require(packed && rule.operand(0).dtype == DType::bf16 && rule.operand(1).dtype == DType::bf16 &&
              remainder(run, 2) == 0,
          "pairs take packed weights, bfloat16 operands, and an even depth or number of channels");
}

Size in_each_group(const TypeRule& rule, const Size& count, int64_t groups) {
  require(groups > 0 && may_equal(remainder(count, groups), 0), "{} channels do not make {} groups", count,
          groups);
  rule.assume_equal({remainder(count, groups)}, {0}, "the channels must make whole groups");
  return floor_divide(count, groups);
}

// Requires a result with a pixel for each position of the window in the first operand.
void check_window(const TypeRule& rule, const Window& window, DType dtype = DType::f32) {
  const Shape& image = rule.shape_of(0, 4);
  const auto positions = [&](int axis) {
    require(window.extent[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
                window.padding[axis] >= 0,
            "its window is empty, does not advance or has negative padding");
    const Size span = Size(window.extent[axis] - 1) * window.dilation[axis] + 1;
    return floor_divide(image[1 + axis] + 2 * Size(window.padding[axis]) - span, window.stride[axis]) + 1;
  };
  rule.result_is({dtype, {image[0], positions(0), positions(1), rule.shape()[3]}});
}

Size window_flops(const Graph& graph, const Node& node, const Window& window, int64_t groups) {
  const Size channels = floor_divide(graph[node.operands[0]].type.shape[3], groups);
  return product(node.type.shape) * channels * window.extent[0] * window.extent[1] * 2;
}

}  // namespace

void Matmul::check(const TypeRule& rule) const {
  rule.arity(2);
  require(rule.rank() >= 2, "its result is not a matrix");
  const Size& inner = rule.shape_of(0, rule.rank()).back();
  require(contains(Domain::numeric, rule.dtype()), "it is not defined for {}", rule.dtype());
  if (paired) check_pairs(rule, packed, inner);
  const Shape shapes[] = {
      joined(without_last(rule.shape(), 1), {inner}),
      joined(without_last(rule.shape(), 2), matrix_shape(inner, rule.shape().back(), packed, paired))};
  const bool takes_bytes =
      rule.dtype() == DType::i32 && multiplies_bytes(rule.operand(0).dtype, rule.operand(1).dtype);
  for (const size_t i : {0, 1}) {
    if (takes_bytes) {
      rule.operand_is(i, {rule.operand(i).dtype, shapes[i]});
    } else {
      rule.factor_is(i, shapes[i]);
    }
  }
}

Array Matmul::evaluate(const Evaluation& node) const {
  const auto widened = [&](size_t i) {
    return reference::pointwise(ScalarOp::convert, node.dtype, {node.operands[i]});
  };
  if (node.dtype != DType::f32) return reference::multiply(widened(0), widened(1), node.shape, packed);
  return reference::matmul(*this, node.shape, node.operands[0], node.operands[1]);
}

Size Matmul::flops(const Graph& graph, const Node& node) const {
  return product(node.type.shape) * graph[node.operands[0]].type.shape.back() * 2;
}

void Conv::check(const TypeRule& rule) const {
  rule.arity(2);
  require(rule.rank() == 4, "its result must have 4 axes");
  const Shape& image = rule.shape_of(0, 4);
  rule.factor_is(0, image);
  const auto each_group = [&](const Size& count) { return in_each_group(rule, count, groups); };
  check_window(rule, window, rule.dtype() == DType::i32 && !packed ? DType::i32 : DType::f32);
  require(winograd == 0 || (is_winograd_tile(winograd) && suits_winograd(*this)),
          "winograd takes a tile of 2 or 4, and a window of 3 x 3 with no stride, dilation or groups");
  require(winograd == 0 || (rule.operand(0).dtype == DType::f32 && rule.operand(1).dtype == DType::f32),
          "winograd takes only float32");
  if (paired) check_pairs(rule, packed, each_group(image[3]));
  const auto taps = [&](int axis) { return winograd == 0 ? window.extent[axis] : winograd_points(winograd); };
  Size depth = each_group(image[3]) * taps(0) * taps(1);
  const Size with_filter = depth + image[3] * winograd_taps;
  if (winograd != 0 && rule.shape_of(1, packed ? 4 : 3).end()[-2] == with_filter) depth = with_filter;
  rule.factor_is(1, joined({groups}, matrix_shape(depth, each_group(rule.shape()[3]), packed, paired)));
}

Array Conv::evaluate(const Evaluation& node) const {
  if (node.dtype == DType::i32)
    return reference::integer_conv(*this, node.shape, node.operands[0], node.operands[1]);
  return reference::conv(*this, node.shape, node.operands[0], node.operands[1]);
}

Size Conv::flops(const Graph& graph, const Node& node) const {
  return window_flops(graph, node, window, groups);
}

void QuantizedProduct::check(const TypeRule& rule) const {
  rule.arity(2);
  require(rule.rank() == 4, "its result must have 4 axes");
  check_window(rule, window);
  const Type& image = rule.operand(0);
  if (image.dtype == DType::u8) {
    require(zero_point >= 0 && zero_point <= UINT8_MAX, "its zero point {} is not a uint8", zero_point);
  } else {
    require(image.dtype == DType::f32 || is_half(image.dtype), "it cannot round {}", image.dtype);
    require(zero_point == 0 || zero_point == 128, "the zero point of floats is 0 or 128, not {}", zero_point);
  }
  require(block > 0 && block % QuantizedPanels::quad == 0 && block <= QuantizedPanels::longest_block,
          "its block must be a multiple of 4, up to {}", QuantizedPanels::longest_block);
  const Size& filters = rule.shape()[3];
  const Size depth = in_each_group(rule, image.shape[3], groups) * window.extent[0] * window.extent[1];
  for (const Size& size : {depth, in_each_group(rule, filters, groups)})
    require(size.is_static() && size.value() > 0 && size.value() <= INT32_MAX,
            "its weights cannot have the size {}", size);
  const std::vector<int64_t> shape = panels_of(*this, filters.value(), image.shape[3].value()).shape();
  rule.operand_is(1, {DType::i8, {shape.begin(), shape.end()}});
}

Array QuantizedProduct::evaluate(const Evaluation& node) const {
  return reference::quantized_product(*this, node.shape, node.operands[0], node.operands[1]);
}

Size QuantizedProduct::flops(const Graph& graph, const Node& node) const {
  return window_flops(graph, node, window, groups);
}

}  // namespace wootz::ir
