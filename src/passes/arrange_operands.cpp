#include "ir/access.hpp"
#include "ir/shape_ops.hpp"
#include "passes/passes.hpp"
#include "passes/rewriter.hpp"
#include "passes/views.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// The producer stores straight into the padded image, so padding costs only its border, and the convolution's
// inner loop is free of tests.
Value padded_image(Value image, const Window& window) {
  const Shape border = {0, window.padding[0], window.padding[1], 0};
  image = pad(image, border, border);
  return image.extent(3) == 1 || access_of(image.node()).strides[3] == 1 ? image : dense(image);
}

// Attention holds a query in each lane. Layers that share a mask share this copy too.
Value queries_last_in_memory(Value mask) {
  const Value distinct = without_broadcasts(mask, mask.rank());
  return merged(broadcast_to(transpose(dense(transpose(distinct, 2, 3)), 2, 3), mask.shape()));
}

std::optional<Value> arrange(Builder& builder, const Node& node, const std::vector<Value>& operands) {
  if (node.is<Conv>()) {
    Conv conv = *node.as<Conv>();
    const Value image = padded_image(operands[0], conv.window);
    conv.window.padding = {0, 0};
    return builder.add(conv, {image, operands[1]}, node.type);
  }
  if (node.is<Attention>() && operands.size() == 4) {
    return builder.add(node.op, {operands[0], operands[1], operands[2], queries_last_in_memory(operands[3])},
                       node.type);
  }
  return std::nullopt;
}

}  // namespace

Graph arrange_operands(const Graph& graph) { return rewrite(graph, arrange); }

}  // namespace wootz::passes
