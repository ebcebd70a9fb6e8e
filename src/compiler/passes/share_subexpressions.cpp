#include <bit>

#include "base/hash.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

struct Slot {
  uint32_t hash = 0;
  NodeId node = no_node;
};

uint64_t hash_of(const std::vector<Size>& sizes, uint64_t seed) {
  for (const Size& size : sizes) seed = hash_combine(seed, size.hash());
  return seed;
}

uint64_t hash_of(const Access& access) { return hash_of(access.strides, access.offset.hash()); }

// Covers the attributes in which many otherwise equal nodes can differ.
uint64_t hash_of(const Op& op) {
  if (const auto* constant = std::get_if<Constant>(&op))
    return std::hash<const void*>()(constant->data.bytes.data());
  if (const auto* state = std::get_if<State>(&op)) return std::hash<std::string>()(state->name);
  if (const auto* view = std::get_if<View>(&op)) return hash_of(view->access);
  if (const auto* gather = std::get_if<Gather>(&op)) return hash_of(gather->access);
  if (const auto* update = std::get_if<Update>(&op)) return hash_of(update->access);
  if (const auto* pad = std::get_if<Pad>(&op)) return hash_of(pad->before, 0);
  if (const auto* size = std::get_if<FillSize>(&op)) return size->value.hash();
  if (const auto* fill = std::get_if<Fill>(&op))
    return fill->value.integer ^ std::bit_cast<int64_t>(fill->value.real);
  return op.index();
}

uint32_t hash_of(const Node& node, const std::vector<NodeId>& operands) {
  uint64_t hash = hash_of(node.type.shape, hash_of(node.op));
  for (const NodeId operand : operands) hash = hash_combine(hash, operand);
  return hash_combine(hash, operands.size()) >> 32;  // The high half is the well mixed one.
}

}  // namespace

std::optional<Graph> share_subexpressions(const Graph& graph) {
  Rewriter rewriter(graph);
  // Open addressing, at most half full. One allocation, where a standard table would make one for each node.
  std::vector<Slot> seen(std::bit_ceil(2 * size_t{graph.size()} + 1));
  std::vector<NodeId> operands;
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    if (node.is<Input>() || node.is<Undefined>() || node.is<Loop>()) return std::nullopt;
    operands.clear();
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
