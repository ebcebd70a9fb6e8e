// cuBLASLt multiplies only operands of one dtype. An activation that was widened from float16 is converted
// back, which is exact. Within a layer, that conversion fuses with the producer. The widened value stays in
// the graph, since the CPU may store it at a split point.
//
// bfloat16 is left to the passes that both devices run. Its activations decide whether the weights are packed
// in pairs, and weights that the devices packed differently would be stored twice.

#include "compiler/cuda/passes/passes.hpp"
#include "compiler/cuda/schedules/launch_sizes.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/widening.hpp"

namespace wootz::passes::cuda {

using namespace ops;

namespace {

bool is_matrix_product(const Node& node) {
  const auto* conv = node.as<Conv>();
  if (conv == nullptr) return node.is<Matmul>();
  return conv->groups == 1 && conv->window == Window{.stride = conv->window.stride};
}

}  // namespace

std::optional<Graph> narrow_activations(const Graph& graph) {
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    if (!is_matrix_product(node)) return std::nullopt;
    const std::vector<Value> operands = rewriter.operands_of(node);
    const DType dtype = operands[1].dtype();
    const Size rows = product({node.type.shape.begin(), node.type.shape.end() - 1});
    if (dtype != DType::f16 || !is_widened_from(graph, node.operands[0], dtype) ||
        rows.range().max <= codegen::cuda::most_few_rows)
      return std::nullopt;
    return rewriter.builder().add(node.op, {convert(operands[0], dtype), operands[1]}, node.type);
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes::cuda
