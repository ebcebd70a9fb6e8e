// Matmul and convolution.

#include "base/error.hpp"
#include "base/joined.hpp"
#include "compiler/ir/evaluation.hpp"
#include "compiler/ir/primitives/winograd.hpp"
#include "compiler/ir/reference/contraction.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

Shape matrix_shape(const Size& rows, const Size& columns, bool packed) {
  return packed ? Shape{ceil_divide(columns, panel_width), rows, panel_width} : Shape{rows, columns};
}

}  // namespace

void Matmul::check(const TypeRule& rule) const {
  rule.arity(2);
  require(rule.rank() >= 2, "its result is not a matrix");
  const Size& inner = rule.shape_of(0, rule.rank()).back();
  require(contains(Domain::numeric, rule.dtype()), "it is not defined for {}", rule.dtype());
  rule.factor_is(0, joined(without_last(rule.shape(), 1), {inner}));
  rule.factor_is(1, joined(without_last(rule.shape(), 2), matrix_shape(inner, rule.shape().back(), packed)));
}

Array Matmul::evaluate(const Evaluation& node) const {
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
  const auto each_group = [&](const Size& count) {
    require(groups > 0 && may_equal(remainder(count, groups), 0), "{} channels do not make {} groups", count,
            groups);
    rule.assume_equal({remainder(count, groups)}, {0}, "the channels must make whole groups");
    return floor_divide(count, groups);
  };
  const auto positions = [&](int axis) {
    require(window.extent[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
                window.padding[axis] >= 0,
            "its window is empty, does not advance or has negative padding");
    const Size span = Size(window.extent[axis] - 1) * window.dilation[axis] + 1;
    return floor_divide(image[1 + axis] + 2 * Size(window.padding[axis]) - span, window.stride[axis]) + 1;
  };
  rule.result_is({DType::f32, {image[0], positions(0), positions(1), rule.shape()[3]}});
  require(winograd == 0 || (is_winograd_tile(winograd) && suits_winograd(*this)),
          "winograd takes a tile of 2 or 4, and a window of 3 x 3 with no stride, dilation or groups");
  require(winograd == 0 || !(is_half(rule.operand(0).dtype) || is_half(rule.operand(1).dtype)),
          "winograd takes only float32");
  const auto taps = [&](int axis) { return winograd == 0 ? window.extent[axis] : winograd_points(winograd); };
  Size depth = each_group(image[3]) * taps(0) * taps(1);
  const Size with_filter = depth + image[3] * winograd_taps;
  if (winograd != 0 && rule.shape_of(1, packed ? 4 : 3).end()[-2] == with_filter) depth = with_filter;
  rule.factor_is(1, joined({groups}, matrix_shape(depth, each_group(rule.shape()[3]), packed)));
}

Array Conv::evaluate(const Evaluation& node) const {
  return reference::conv(*this, node.shape, node.operands[0], node.operands[1]);
}

Size Conv::flops(const Graph& graph, const Node& node) const {
  const Size channels = floor_divide(graph[node.operands[0]].type.shape[3], groups);
  return product(node.type.shape) * channels * window.extent[0] * window.extent[1] * 2;
}

}  // namespace wootz::ir
