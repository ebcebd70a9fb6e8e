// Front ends widen every 16-bit operand, since arithmetic is in float32. Widening is exact, and commutes with
// whatever only moves elements. So it can be left to the kernel of a product, or put off until after a
// lookup.

#include <algorithm>
#include <span>

#include "compiler/ir/access.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/widening.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

// The operands whose elements a node only moves.
std::span<const NodeId> moved_operands(const Node& node) {
  if (node.is<Concat>()) return node.operands;
  return std::span(node.operands).first(only_moves(node) || node.is<Gather>() ? 1 : 0);
}

class Narrower {
 public:
  explicit Narrower(const Graph& graph)
      : graph_(graph), is_fixed_(find_fixed(graph)), facts_(graph.size()), rewriter_(graph) {
    for (const NodeId id : graph.forwards()) facts_[id] = facts_of(id);
    for (const Output& output : graph.outputs) facts_[output.value].is_read_wide = true;
    for (const Write& write : graph.writes) facts_[write.value].is_read_wide = true;
    for (const NodeId id : graph.backwards()) find_wanted(id);
  }

  std::optional<Graph> run() && {
    rewriter_.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
      if (facts_[id].is_wanted) facts_[id].narrow = narrow_form(id, node);
      if (puts_off_widening(id)) return widen(facts_[id].narrow.value());
      if (!is_float_product(node)) return std::nullopt;
      std::vector<Value> operands = rewriter_.operands_of(node);
      for (size_t i = 0; i < operands.size(); ++i) {
        if (reads_narrow(id, i)) operands[i] = facts_[node.operands[i]].narrow.value();
      }
      return rewriter_.builder().add_like(node, operands);
    });
    return std::move(rewriter_).finish();
  }

 private:
  struct Facts {
    // For a float32 value that is only widened and moved, the dtype that it came from.
    std::optional<DType> widened_from;
    // Whether that is rounded by a kernel, which could as well store it widened.
    bool is_rounded = false;
    bool is_read_wide = false;  // By anything but moves and conversions to bfloat16.
    bool is_wanted = false;     // In its 16-bit form, which is then built.
    std::optional<Value> narrow;
  };

  Facts facts_of(NodeId id) const {
    const Node& node = graph_[id];
    Facts facts;
    if (is_widening(graph_, node)) {
      facts.widened_from = graph_[node.operands[0]].type.dtype;
      facts.is_rounded = !is_fixed_[id] && graph_[source_of(graph_, node.operands[0])].is(ScalarOp::convert);
    }
    const std::span<const NodeId> moved = moved_operands(node);
    for (const NodeId operand : moved) {
      if (facts_[operand].widened_from != facts_[moved[0]].widened_from) return {};
      facts.widened_from = facts_[operand].widened_from;
      facts.is_rounded |= facts_[operand].is_rounded;
    }
    return facts;
  }

  // Whether a product has factors that CPUs can multiply without widening them.
  bool multiplies_bfloat16(NodeId id) const {
    const Node& product = graph_[id];
    const auto was_bfloat16 = [&](NodeId factor) { return facts_[factor].widened_from == DType::bf16; };
    if (!std::ranges::all_of(factors_of(product), was_bfloat16)) return false;
    // Its kernel then rounds the softmax's weights too, which a float32 result would show.
    if (product.is<Attention>()) return !facts_[id].is_read_wide;
    if (is_fixed_[product.operands[1]]) return true;
    const Shape& left = graph_[product.operands[0]].type.shape;
    return product.is<Matmul>() && takes_pairs({DType::bf16, left}, DType::bf16);
  }

  // Where a kernel must widen, each of its tasks would do so again. So activations are better widened once.
  bool reads_narrow(NodeId id, size_t index) const {
    const Node& product = graph_[id];
    if (index < factors_of(product).size() && multiplies_bfloat16(id)) return true;
    if (index == 0 && product.is<Attention>()) return false;
    const Facts& operand = facts_[product.operands[index]];
    return operand.widened_from && (index == 0 ? is_fixed_[product.operands[0]] : !operand.is_rounded);
  }

  // Whether a node moves elements of a large constant, all of which would otherwise be widened in each call.
  bool puts_off_widening(NodeId id) const {
    const auto is_large_constant = [&](NodeId operand) {
      return is_fixed_[operand] && is_too_large_to_widen(graph_[source_of(graph_, operand)].type.shape);
    };
    return facts_[id].widened_from && std::ranges::any_of(moved_operands(graph_[id]), is_large_constant);
  }

  void find_wanted(NodeId id) {
    const Node& node = graph_[id];
    for (size_t i = 0; is_float_product(node) && i < node.operands.size(); ++i)
      facts_[node.operands[i]].is_wanted |= reads_narrow(id, i);
    facts_[id].is_wanted |= puts_off_widening(id);
    for (const NodeId operand : moved_operands(node)) facts_[operand].is_wanted |= facts_[id].is_wanted;
    const bool rounds = node.is(ScalarOp::convert) && node.type.dtype == DType::bf16;
    for (const NodeId operand : node.operands)
      facts_[operand].is_read_wide |= only_moves(node) ? facts_[id].is_read_wide : !rounds;
  }

  Value narrow_form(NodeId id, const Node& node) {
    std::vector<Value> operands = rewriter_.operands_of(node);
    if (is_widening(graph_, node)) return operands[0];
    for (size_t i = 0; i < moved_operands(node).size(); ++i)
      operands[i] = facts_[node.operands[i]].narrow.value();
    if (node.is<Gather>()) operands[0] = dense(operands[0]);  // Now, while the copy can still fold.
    return merged(
        rewriter_.builder().add(node.op, operands, {facts_[id].widened_from.value(), node.type.shape}));
  }

  const Graph& graph_;
  std::vector<bool> is_fixed_;
  std::vector<Facts> facts_;
  Rewriter rewriter_;
};

}  // namespace

std::optional<Graph> narrow_operands(const Graph& graph) { return Narrower(graph).run(); }

}  // namespace wootz::passes
