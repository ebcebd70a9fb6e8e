#include "compiler/codegen/window_text.hpp"

#include "compiler/ir/access.hpp"

namespace wootz::codegen {

void write_window_axes(Writer& writer, const ir::Graph& graph, ir::NodeId conv) {
  const ir::Node& node = graph[conv];
  const ir::Node& image = graph[node.operands[0]];
  const ir::Window& window =
      node.is<ir::Conv>() ? node.as<ir::Conv>()->window : node.as<ir::QuantizedProduct>()->window;
  const ir::Sizes strides = access_of(image).strides;
  for (const int axis : {0, 1}) {
    writer.line(".{} = {{", axis == 0 ? "down" : "across");
    writer.size_fields({{"pixels", image.type.shape[1 + axis]},
                        {"pixel_stride", strides[1 + axis]},
                        {"results", node.type.shape[1 + axis]}});
    writer.line(".window = {}, .stride = {}, .dilation = {}, .padding = {},", window.extent[axis],
                window.stride[axis], window.dilation[axis], window.padding[axis]);
    writer.line("}},");
  }
}

}  // namespace wootz::codegen
