#include "compiler/codegen/product.hpp"

#include "compiler/ir/access.hpp"

namespace wootz::codegen {

using namespace ir;

namespace {

Axes first_axes(const Node& node, size_t count) {
  Axes axes{node.type.shape, access_of(node).strides};
  axes.extents.resize(count);
  axes.strides.resize(count);
  return axes;
}

Product matmul_product(const Node& node, const Node& left, const Node& right) {
  const size_t batch = node.type.shape.size() - 2;
  const Sizes strides = access_of(left).strides;
  return {.left_batch = first_axes(left, batch),
          .right_batch = first_axes(right, batch),
          .rows = {{left.type.shape[batch]}, {strides[batch]}},
          .depth = {{left.type.shape[batch + 1]}, {strides[batch + 1]}},
          .columns = node.type.shape.back()};
}

Product conv_product(const Node& node, const Node& image, const Node& weights) {
  const Conv& conv = *node.as<Conv>();
  const Window& window = conv.window;
  const Shape& shape = node.type.shape;
  const Sizes strides = access_of(image).strides;
  const Size channels = floor_divide(image.type.shape[3], conv.groups);
  return {.left_batch = {{conv.groups}, {channels * strides[3]}},
          .right_batch = first_axes(weights, 1),
          .rows = {{shape[0], shape[1], shape[2]},
                   {strides[0], strides[1] * window.stride[0], strides[2] * window.stride[1]}},
          .depth = {{window.extent[0], window.extent[1], channels},
                    {strides[1] * window.dilation[0], strides[2] * window.dilation[1], strides[3]}},
          .columns = floor_divide(shape[3], conv.groups),
          .batch_moves_columns = true};
}

}  // namespace

Axes coalesced(const Axes& axes) {
  Axes merged;
  for (const StridedAxis& axis : coalesce(axes.extents, axes.strides)) {
    merged.extents.push_back(axis.extent);
    merged.strides.push_back(axis.stride);
  }
  return merged;
}

std::string moved(Writer& writer, std::string base, const std::string& position, const Axes& axes) {
  const Axes merged = coalesced(axes);
  return writer.address(std::move(base), 0, coordinates_of(writer, position, merged.extents), merged.strides);
}

bool has_padding(const Node& node) {
  return node.is<Conv>() && node.as<Conv>()->window.padding != Window().padding;
}

Product product_of(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  return (node.is<Matmul>() ? matmul_product : conv_product)(node, graph[node.operands[0]],
                                                             graph[node.operands[1]]);
}

std::string operand_types(const Graph& graph, const Node& node) {
  std::vector<std::string_view> types;
  bool has_narrow_operand = false;
  for (const NodeId operand : node.operands) {
    types.push_back(type_name(graph[operand].type.dtype));
    has_narrow_operand |= graph[operand].type.dtype != DType::f32;
  }
  return has_narrow_operand ? joined(types) : "";
}

}  // namespace wootz::codegen
