#include <bit>

#include "base/hash.hpp"
#include "compiler/ir/attributes.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

struct Slot {
  uint32_t hash = 0;
  NodeId node = no_node;
};

uint32_t hash_of(const Node& node, const OperandIds& operands) {
  uint64_t hash = ir::hash_of(node.op);
  for (const Size& extent : node.type.shape) hash = hash_combine(hash, extent.hash());
  for (const NodeId operand : operands) hash = hash_combine(hash, operand);
  return hash_combine(hash, operands.size()) >> 32;  // The high half is the well mixed one.
}

}  // namespace

std::optional<Graph> share_subexpressions(const Graph& graph) {
  Rewriter rewriter(graph);
  // Open addressing, at most half full. One allocation, where a standard table would make one for each node.
  std::vector<Slot> seen(std::bit_ceil(2 * size_t{graph.size()} + 1));
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    if (!traits_of(node.op).is_shareable) return std::nullopt;
    OperandIds operands;
    for (const NodeId operand : node.operands) operands.push_back(rewriter[operand].id());
    const uint32_t hash = hash_of(node, operands);
    for (size_t probe = hash;; ++probe) {
      Slot& slot = seen[probe & (seen.size() - 1)];
      if (slot.node == no_node) {
        const Value first = rewriter.clone(node);
        slot = {hash, first.id()};
        return first;
      }
      if (slot.hash != hash) continue;
      const Value earlier(rewriter.builder(), slot.node);
      if (earlier.node().operands == operands && earlier.node().op == node.op &&
          earlier.type() == node.type) {
        rewriter.builder().add_origin(earlier, node.origin);
        return earlier;
      }
    }
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes
