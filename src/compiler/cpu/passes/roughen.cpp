#include <algorithm>

#include "compiler/cpu/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes::cpu {

using namespace ops;

namespace {

// Whether a node is a product that has, or makes, an operand of eight significant bits or fewer.
bool reads_coarsely(const Graph& graph, const Node& node, NodeId operand) {
  const DType dtype = graph[operand].type.dtype;
  if (node.is<QuantizedProduct>()) return true;
  return traits_of(node.op).sums_products && node.type.dtype == DType::f32 &&
         (dtype == DType::bf16 || dtype == DType::u8 || dtype == DType::i8);
}

// Whether a node belongs to the usual ways from an activation to its rounding, on which a small error stays
// small.
bool keeps_errors_small(const Node& node) {
  using enum ScalarOp;
  const auto is = [&](ScalarOp op) { return node.is(op); };
  return node.is<View>() || node.is<Pad>() || node.is<Concat>() || node.is<Reduce>() || node.is<Assert>() ||
         std::ranges::any_of(std::array{copy, convert, select, abs, add, mul, div, min, max, round, lt, eq},
                             is);
}

// As in GELU, SiLU and sigmoid. The sum hides that a rough function's error near zero is absolute.
bool adds_one(const Graph& graph, const Node& node) {
  return node.is(ScalarOp::add) && std::ranges::any_of(node.operands, [&](NodeId operand) {
           const auto* fill = graph[operand].as<Fill>();
           return fill != nullptr && fill->value.real == 1;
         });
}

}  // namespace

std::optional<Graph> roughen(const Graph& graph, const PassContext& context) {
  if (context.precision == nullptr) return std::nullopt;
  std::vector<bool> is_read_finely(graph.size());
  std::vector<bool> is_read_alone(graph.size());  // By anything but a sum with 1.
  for (const Output& output : graph.outputs) is_read_finely[output.value] = true;
  for (const Write& write : graph.writes) is_read_finely[write.value] = true;
  for (const NodeId id : graph.backwards()) {
    const Node& node = graph[id];
    const bool passes_on = keeps_errors_small(node) && !is_read_finely[id];
    for (const NodeId operand : node.operands) {
      if (!passes_on && !reads_coarsely(graph, node, operand)) is_read_finely[operand] = true;
      if (!adds_one(graph, node)) is_read_alone[operand] = true;
    }
  }

  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
    const bool is_activation = node.is(ScalarOp::exp) || node.is(ScalarOp::erf) || node.is(ScalarOp::tanh);
    const bool is_rounding = node.is(ScalarOp::convert) && node.type.dtype == DType::bf16;
    if (is_read_finely[id] || !(is_rounding || (is_activation && !is_read_alone[id]))) return std::nullopt;
    return rewriter.builder().add(Pointwise{node.as<Pointwise>()->op, true}, rewriter.operands_of(node),
                                  node.type);
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes::cpu
