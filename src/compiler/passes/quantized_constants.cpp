#include "compiler/passes/quantized_constants.hpp"

#include <algorithm>
#include <cmath>

#include "base/dtype_limits.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/passes/constant_values.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ops;

QuantizedConstants::QuantizedConstants(const Graph& graph) : graph_(graph), is_known_(graph.size()) {
  for (const NodeId id : graph.forwards()) {
    is_known_[id] = could_fold(graph[id]) && std::ranges::all_of(graph[id].operands, [&](NodeId operand) {
                      return is_known_[operand];
                    });
  }
}

Array QuantizedConstants::floats(const Elements& x, Shape shape, size_t axes) const {
  std::fill(shape.begin() + static_cast<ptrdiff_t>(axes), shape.end(), 1);
  Array array = elements(x, shape);
  if (array.dtype == DType::f32) return array;
  return evaluate({.op = Pointwise{ScalarOp::convert}, .type = {DType::f32, shape}}, {array});
}

std::optional<double> QuantizedConstants::number(NodeId id) const {
  const Node& node = graph_[id];
  const auto* fill = node.as<Fill>();
  if (fill == nullptr && (!is_known(id) || product(node.type.shape) != 1)) return std::nullopt;
  const Scalar value = fill != nullptr ? fill->value : first_element(constant_value(graph_, id));
  return is_float(node.type.dtype) ? value.real : static_cast<double>(value.integer);
}

std::optional<int64_t> QuantizedConstants::fixed_code(const Elements& zero_point,
                                                      const Dequantized& x) const {
  const std::optional<double> zero = number(zero_point.node);
  const bool is_code = zero && *zero == std::trunc(*zero) && fits(graph_[x.codes.node].type.dtype, *zero);
  return is_code ? std::optional(static_cast<int64_t>(*zero)) : std::nullopt;
}

bool QuantizedConstants::is_one_code(const Elements& zero_point, const Dequantized& x) const {
  NodeId id = zero_point.node;
  if (product(graph_[id].type.shape) != 1) return false;
  while (graph_[id].is<View>() || (graph_[id].is(ScalarOp::convert) && byte_size(graph_[id].type.dtype) > 1))
    id = graph_[id].operands[0];
  return graph_[id].type.dtype == graph_[x.codes.node].type.dtype;
}

std::optional<QuantizedMatrix> QuantizedConstants::matrix(NodeId id, const Size& outputs, const Size& depth,
                                                          const Size& output_stride,
                                                          const Size& depth_stride) const {
  if (!may_be_weights(id)) return std::nullopt;
  for (int64_t length = depth.value(); length > 1; --length) {
    if (depth.value() % length != 0) continue;
    const Shape shape = {outputs, depth.value() / length, length};
    const Access access{{output_stride, depth_stride * length, depth_stride}, 0};
    if (const auto found = find_dequantized(graph_, shape, {id, access}, 2)) return read(*found, outputs, 2);
  }
  return std::nullopt;
}

std::optional<QuantizedMatrix> QuantizedConstants::of_matmul(const Node& matmul) const {
  const Shape& shape = graph_[matmul.operands[1]].type.shape;
  if (matmul.as<Matmul>()->packed || shape.size() != 2) return std::nullopt;
  return matrix(matmul.operands[1], shape[1], shape[0], 1, shape[1]);
}

std::optional<QuantizedMatrix> QuantizedConstants::of_conv(const Node& node) const {
  const Conv& conv = *node.as<Conv>();
  const NodeId id = node.operands[1];
  if (conv.packed || conv.winograd != 0 || !may_be_weights(id)) return std::nullopt;
  const Size& depth = graph_[id].type.shape[1];
  const Size& filters = graph_[id].type.shape[2];
  const auto [height, width] = conv.window.extent;
  const Size channels = floor_divide(depth, height * width);
  // With the axes that the filters had in the model, strides can follow them through their permutation.
  const Access access{{depth * filters, 1, channels * filters * width, channels * filters, filters}, 0};
  const auto found =
      find_dequantized(graph_, {conv.groups, filters, height, width, channels}, {id, access}, 2);
  return found ? std::optional(read(*found, filters * conv.groups, 2)) : std::nullopt;
}

bool QuantizedConstants::may_be_weights(NodeId id) const {
  return is_known_[id] && !is_weight(graph_, id) && product(graph_[id].type.shape) != 0;
}

Array QuantizedConstants::elements(const Elements& x, const Shape& shape) const {
  const Array whole = constant_value(graph_, x.node);
  return evaluate({.op = View{x.access}, .type = {whole.dtype, shape}}, {whole});
}

// The parameters vary along the first `axes` axes, of which the outputs come first.
QuantizedMatrix QuantizedConstants::read(const Dequantized& weights, const Size& outputs, size_t axes) const {
  const int64_t count =
      product({weights.shape.begin(), weights.shape.begin() + static_cast<ptrdiff_t>(axes)}).value();
  const auto as_rows = [&](Array array) {
    array.shape = {outputs.value(), array.element_count() / outputs.value()};
    return array;
  };
  const auto parameter = [&](const std::optional<Elements>& x, float neutral) {
    if (x) return as_rows(floats(*x, weights.shape, axes));
    const Array array = Array::allocate(DType::f32, {count});
    std::ranges::fill(array.mutable_elements<float>(), neutral);
    return as_rows(array);
  };
  NodeId source = weights.codes.node;
  while (!graph_[source].operands.empty()) source = graph_[source].operands[0];
  return {.name = graph_[source].is<Constant>() ? graph_[source].as<Constant>()->name : "",
          .codes = as_rows(elements(weights.codes, weights.shape)),
          .zero_points = parameter(weights.zero_point, 0),
          .scales = parameter(weights.scale, 1),
          .offsets = parameter(weights.offset, 0),
          .dtype = weights.dtype};
}

}  // namespace wootz::passes
