#include "frontends/onnx/body.hpp"

#include <algorithm>

#include "compiler/ir/loop.hpp"
#include "compiler/ops/shape.hpp"

namespace wootz::onnx {

GraphAttribute::GraphAttribute(OnnxCall& call, std::string_view name)
    : graph(call.graph(name)),
      scope(call.scope().home_of(*std::ranges::find(call.node().attributes, name, &AttributeProto::name))) {
  require(scope != nullptr, "its attribute {} is a function's default, which is not supported for a graph",
          name);
}

ops::Subgraph Body::finish(const ops::Values& results) && {
  ops::Subgraph subgraph = std::move(subgraph_).finish(results);
  // A loop may hold several copies of its body. A node of the file makes about eight of these.
  ir::for_each_graph(subgraph.graph,
                     [&](const ir::Graph& graph) { importer_.context().spend(graph.size() / 8); });
  return subgraph;
}

ops::Value scalar_in(const Entry& entry, DType dtype, std::string_view what) {
  const auto* tensor = std::get_if<Tensor>(&entry);
  require(tensor != nullptr && tensor->type == element_type(dtype) &&
              equal(ir::product(tensor->value.shape()), 1) != 0,
          "{} must be one {}", what, dtype);
  return ops::reshape(tensor->value, {});
}

}  // namespace wootz::onnx
