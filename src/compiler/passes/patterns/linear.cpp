#include "compiler/ir/access.hpp"
#include "compiler/ops/shape.hpp"
#include "compiler/passes/patterns/patterns.hpp"

namespace wootz::passes::patterns {

using namespace ops;

Replacement linear(Context& context, NodeId id) {
  const Graph& graph = context.graph();
  const Node& node = graph[id];
  if (node.op != Op(Matmul{}) || node.type.shape.size() == 2 || !context.is_fixed(node.operands[1]))
    return std::nullopt;
  const Node& right = graph[node.operands[1]];
  const Shape& shape = right.type.shape;
  const Access access = access_of(right);
  for (size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    if (shape[axis] != 1 && access.strides[axis] != 0) return std::nullopt;
  }
  const Value matrix =
      view(context.value_of(source_of(graph, node.operands[1])), {shape.end() - 2, shape.end()},
           {{access.strides.end() - 2, access.strides.end()}, access.offset});
  const Size rows = product(without_last(node.type.shape));
  const Value left = reshape(context.value_of(node.operands[0]), {rows, matrix.extent(0)});
  return context.builder().add(node.op, {left, matrix}, {node.type.dtype, {rows, matrix.extent(1)}});
}

}  // namespace wootz::passes::patterns
