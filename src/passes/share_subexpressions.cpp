#include <bit>
#include <unordered_map>

#include "base/hash.hpp"
#include "passes/passes.hpp"
#include "passes/rewriter.hpp"

namespace wootz::passes {

using namespace ir;

namespace {

// Covers the attributes in which many otherwise equal nodes can differ.
uint64_t hash_of(const Op& op) {
  if (const auto* constant = std::get_if<Constant>(&op))
    return std::hash<const void*>()(constant->data.bytes.data());
  if (const auto* state = std::get_if<State>(&op)) return std::hash<std::string>()(state->name);
  if (const auto* view = std::get_if<View>(&op)) return view->access.offset.hash();
  if (const auto* size = std::get_if<FillSize>(&op)) return size->value.hash();
  if (const auto* fill = std::get_if<Fill>(&op))
    return fill->value.integer ^ std::bit_cast<int64_t>(fill->value.real);
  return op.index();
}

}  // namespace

Graph share_subexpressions(const Graph& graph) {
  Rewriter rewriter(graph);
  std::unordered_multimap<uint64_t, Value> seen;
  rewriter.apply([&](NodeId, const Node& node) -> std::optional<Value> {
    if (node.is<Input>() || node.is<Undefined>()) return std::nullopt;
    std::vector<NodeId> operands;
    uint64_t hash = hash_of(node.op);
    for (const Size& extent : node.type.shape) hash = hash_combine(hash, extent.hash());
    for (const NodeId operand : node.operands) {
      operands.push_back(rewriter[operand].id());
      hash = hash_combine(hash, operands.back());
    }
    for (auto [entry, end] = seen.equal_range(hash); entry != end; ++entry) {
      const Node& earlier = entry->second.node();
      if (earlier.operands == operands && earlier.op == node.op && earlier.type == node.type) {
        rewriter.builder().add_origin(entry->second, node.origin);
        return entry->second;
      }
    }
    return seen.emplace(hash, rewriter.clone(node))->second;
  });
  return std::move(rewriter).finish();
}

}  // namespace wootz::passes
