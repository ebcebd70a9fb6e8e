#include <algorithm>
#include <set>

#include "compiler/ir/access.hpp"
#include "compiler/passes/depthwise.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/thin_matmul.hpp"
#include "compiler/passes/views.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// A CPU's task takes up to 264 rows. Past two such tasks, one copy of the matrix costs less than theirs.
constexpr int64_t rows_worth_a_copy = 528;

// Of the left operand, over all of the batch that shares one matrix.
int64_t rows_for_each_matrix(const Node& matmul, const Node& right) {
  const Shape& shape = matmul.type.shape;
  const Sizes strides = access_of(right).strides;
  Size rows = shape.end()[-2];
  for (size_t axis = 0; axis + 2 < shape.size(); ++axis) {
    if (strides[axis] == 0) rows = rows * shape[axis];
  }
  return estimate(rows);
}

// Of a product's right operand, or null if that is not a constant.
const std::byte* weights_of(const Graph& graph, const Node& product) {
  const auto* constant = graph[source_of(graph, product.operands[1])].as<Constant>();
  return constant == nullptr ? nullptr : constant->data.bytes.data();
}

// The weights that meet something other than bfloat16.
std::set<const std::byte*> find_unpaired(const Module& module) {
  std::set<const std::byte*> unpaired;
  for (const Graph& graph : module.entries) {
    for (const Node& node : graph.nodes) {
      if ((node.is<Matmul>() || node.is<Conv>()) && graph[node.operands[0]].type.dtype != DType::bf16)
        unpaired.insert(weights_of(graph, node));
    }
  }
  unpaired.erase(nullptr);
  return unpaired;
}

std::optional<Graph> pack_if_reused(const Graph& graph, const PassContext& context, bool only_fixed) {
  const std::vector<bool> is_fixed = find_fixed(graph);
  const auto is_reused = [&](const Node& matmul) -> bool {
    const NodeId right = matmul.operands[1];
    const Size& depth = graph[right].type.shape.end()[-2];
    if (has_few_columns(matmul, depth)) return false;
    // The kernel for other dtypes packs for itself anyway. Their weights are in panels to match a GPU's.
    if (matmul.type.dtype != DType::f32) return is_fixed[right] && matmul.type.shape.end()[-2] != 1;
    // It is also much quicker than a copy at pairing bfloat16.
    if (only_fixed || graph[right].type.dtype == DType::bf16) return is_fixed[right];
    return is_fixed[right] ||
           (rows_for_each_matrix(matmul, graph[right]) > rows_worth_a_copy && !is_shallow(depth));
  };
  const auto is_chosen = [&](const Node& node) {
    return node.is<Conv>() ? !has_narrow_groups(node, graph[node.operands[0]]) : is_reused(node);
  };
  std::optional<std::set<const std::byte*>> unpaired;
  const auto may_pair = [&](const Node& node) {
    if (graph[node.operands[1]].type.dtype != DType::bf16) return false;
    if (!unpaired) unpaired = find_unpaired(context.module);
    return !unpaired->contains(weights_of(graph, node));
  };
  return pack_chosen_weights(graph, is_chosen, may_pair);
}

}  // namespace

std::optional<Graph> pack_reused_weights(const Graph& graph, const PassContext& context) {
  return pack_if_reused(graph, context, false);
}

std::optional<Graph> pack_fixed_weights(const Graph& graph, const PassContext& context) {
  return pack_if_reused(graph, context, true);
}

}  // namespace wootz::passes
