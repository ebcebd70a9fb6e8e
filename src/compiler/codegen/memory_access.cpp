#include "compiler/codegen/memory_access.hpp"

#include <algorithm>

namespace wootz::codegen {

using namespace ir;

std::vector<MemoryAccess> memory_accesses(const Graph& graph, const fusion::Kernel& kernel) {
  using enum MemoryAccess::Kind;
  std::vector<MemoryAccess> accesses;
  const auto add = [&](MemoryAccess::Kind kind, NodeId memory, const Type& type, const Access& access) {
    accesses.push_back({kind, memory, source_of(graph, memory), type.dtype, type.shape, access,
                        kernel.shape.nest().strides_of(type.shape, access.strides)});
  };
  for (const NodeId member : kernel.members) {
    const Node& node = graph[member];
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i];
      const Node& source = graph[source_of(graph, operand)];
      if (takes_elementwise(node, i) && !is_literal(source) && source.kernel != node.kernel)
        add(load, operand, graph[operand].type, access_of(graph[operand]));
    }
    if (const auto* op = node.as<Gather>()) add(gather, node.operands[0], node.type, op->access);
    if (node.is<Reinterpret>()) add(reinterpret, node.operands[0], node.type, access_of(node));
    if (const auto* op = node.as<Update>()) {
      add(store, member, graph[node.operands[1]].type, op->access);
    } else if (std::ranges::count(kernel.results, member) > 0) {
      add(store, member, node.type, access_of(node));
    }
  }
  return accesses;
}

Size stride_along(const Graph& graph, const fusion::Kernel& kernel, NodeId operand, size_t axis) {
  const Node& node = graph[operand];
  return kernel.shape.nest().strides_of(node.type.shape, access_of(node).strides)[axis];
}

bool is_short_stride(const Size& stride) { return stride == -1 || stride == 2 || stride == 3 || stride == 4; }

bool is_aligned(const Size& offset, const Sizes& strides, size_t lane_axis, int64_t lanes) {
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (axis == lane_axis ? strides[axis] != 1 : !exact_quotient(strides[axis], lanes)) return false;
  }
  return exact_quotient(offset, lanes).has_value();
}

}  // namespace wootz::codegen
