#include <algorithm>
#include <cstring>

#include "compiler/ir/access.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/node_traits.hpp"
#include "compiler/passes/constant_values.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/pending_weights.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/views.hpp"
#include "compiler/passes/widening.hpp"
#include "runtime/cpu/float_mode.hpp"

namespace wootz::passes {

using namespace ops;

namespace {

struct Foldable {
  bool known = false;       // Its value can be worked out now.
  int64_t stored = 0;       // Elements in the constants that it comes from.
  NodeId weight = no_node;  // The largest of those constants.
  bool has_codes = false;   // Its numbers are, or are computed from, the 8-bit integers of a large weight.
};

// What more than doubles is cheaper to compute than to store, unless it is how a layer's weights are
// prepared.
int64_t allowed_growth(const Graph& graph, const Node& node) {
  if (node.is<Matmul>()) return 4;  // Winograd's filters.
  if (!node.is<Pad>() || node.type.shape.empty() || node.type.shape.back() != panel_width) return 1;
  return ceil_divide(panel_width, max(graph[node.operands[0]].type.shape.back(), 1)).value();
}

std::vector<Foldable> find_foldable(const Graph& graph) {
  constexpr int64_t always_small = 1 << 20;
  std::vector<Foldable> nodes(graph.size());
  for (const NodeId id : graph.forwards()) {
    const Node& node = graph[id];
    Foldable& self = nodes[id];
    if (!could_fold(node) || !std::ranges::all_of(node.operands, [&](NodeId x) { return nodes[x].known; }))
      continue;
    if (node.is<Constant>()) self = {.stored = product(node.type.shape).value(), .weight = id};
    if (node.is<Constant>())
      self.has_codes = is_byte(node.type.dtype) && is_too_large_to_widen(node.type.shape);
    int64_t largest = -1;
    for (const NodeId operand : node.operands) {
      const Foldable& from = nodes[operand];
      self.stored = std::min(self.stored + from.stored, INT64_MAX / 1024);
      self.has_codes |= from.has_codes && node.type.dtype != DType::boolean;
      if (from.weight == no_node || from.stored <= largest) continue;
      self.weight = from.weight;
      largest = from.stored;
    }
    self.stored =
        std::clamp(product(node.type.shape).value(), self.stored, allowed_growth(graph, node) * self.stored);
    const auto fits = [&](NodeId x) {
      return product(graph[x].type.shape).value() <= std::max(always_small, 2 * self.stored);
    };
    // A view or a literal takes memory only if a node that folds reads it.
    self.known = !needs_code(node) || (fits(id) && std::ranges::all_of(node.operands, fits));
    if (!self.known)
      graph.provenance->remark(node.origin, "it is constant, but too large to be worth storing");
  }
  return nodes;
}

// Whether storing a node would trade a large constant of 8 or 16 bits for a larger one. Such a node
// still folds on the way to another.
bool widens_constant(const Graph& graph, const Node& node, const Foldable& foldable) {
  const auto dtype_of = [&](size_t operand) { return graph[node.operands[operand]].type.dtype; };
  const bool transforms_filters =
      node.is<Matmul>() && dtype_of(0) == DType::f32 && is_half(dtype_of(1)) &&
      product(node.type.shape).value() > product(graph[node.operands[1]].type.shape).value();
  const bool dequantizes = foldable.has_codes && byte_size(node.type.dtype) > 1;
  return (is_widening(graph, node) || transforms_filters || dequantizes) &&
         is_too_large_to_widen(node.type.shape);
}

// Whether a node is, or copies, a large sum of broadcasts, as of a bias for each head and a mask for each
// window. Every layer would store its own, and adding takes no longer than reading that.
bool is_large_outer_sum(const Graph& graph, NodeId id, const Foldable& foldable) {
  constexpr int64_t small = 1 << 16;
  const Node& node = graph[graph[id].is(ScalarOp::copy) ? source_of(graph, graph[id].operands[0]) : id];
  const auto is_repeated = [&](NodeId x) { return repeats_elements(graph[x]); };
  return node.is(ScalarOp::add) && std::ranges::all_of(node.operands, is_repeated) &&
         foldable.weight != no_node &&
         product(node.type.shape).value() > std::max(small, 2 * foldable.stored);
}

// Makes all that the results depend on needed.
void need_operands(const Graph& graph, std::vector<Need>& needs) {
  for (const NodeId id : graph.backwards()) {
    if (needs[id] == Need::none) continue;
    for (const NodeId operand : graph[id].operands) needs[operand] = std::max(needs[operand], Need::operand);
  }
}

// The results are those that a node which runs later reads, and which would take a kernel.
std::vector<Need> find_needs(const Graph& graph, const std::vector<Foldable>& foldable) {
  std::vector<Need> needs(graph.size());
  std::vector<bool> runs_anyway(graph.size());
  const auto read_later = [&](NodeId value) {
    const NodeId id = source_of(graph, value);
    if (!foldable[id].known || !needs_code(graph[id])) return;
    runs_anyway[id] =
        widens_constant(graph, graph[id], foldable[id]) || is_large_outer_sum(graph, id, foldable[id]);
    if (!runs_anyway[id]) needs[id] = Need::result;
  };
  for (const Output& output : graph.outputs) read_later(output.value);
  for (const Write& write : graph.writes) read_later(write.value);
  for (const NodeId id : graph.backwards()) {
    if (!foldable[id].known || runs_anyway[id]) std::ranges::for_each(graph[id].operands, read_later);
  }
  need_operands(graph, needs);
  return needs;
}

bool is_uniform(const Array& array) {
  const auto element = static_cast<size_t>(byte_size(array.dtype));
  const Bytes& bytes = array.bytes;
  return bytes.size() > 0 && std::memcmp(bytes.data(), bytes.data() + element, bytes.size() - element) == 0;
}

// As constant_values(), but with placeholders for the weights that can wait.
std::vector<Array> values_or_placeholders(const Graph& graph, std::vector<Need> needs,
                                          const std::vector<Foldable>& foldable, PendingWeights& pending) {
  std::vector<NodeId> waiting = large_lone_results(graph, needs);
  std::erase_if(waiting, [&](NodeId id) { return foldable[id].weight == no_node; });
  for (const NodeId id : waiting) needs[id] = Need::none;
  std::ranges::replace(needs, Need::operand, Need::none);
  need_operands(graph, needs);
  std::vector<Array> values = constant_values(graph, needs);
  for (const NodeId id : waiting) values[id] = pending.add(recipe_of(graph, id));
  return values;
}

std::optional<Graph> fold_or_leave(const Graph& graph, PendingWeights* pending) {
  const runtime::DefaultFloatMode float_mode;  // As at run time. New threads inherit it.
  const std::vector<Foldable> foldable = find_foldable(graph);
  const std::vector<Need> needs = find_needs(graph, foldable);
  const std::vector<Array> values = pending == nullptr
                                        ? constant_values(graph, needs)
                                        : values_or_placeholders(graph, needs, foldable, *pending);
  std::vector<Origin> origins(graph.size());
  Rewriter rewriter(graph);
  rewriter.apply([&](NodeId id, const Node& node) -> std::optional<Value> {
    const Foldable& self = foldable[id];
    if (needs[id] != Need::none) {
      origins[id] = node.origin;
      for (const NodeId operand : node.operands)
        origins[id] = graph.provenance->merge(origins[id], origins[operand]);
    }
    if (needs[id] != Need::result) return merged(rewriter.clone(node));

    Builder& builder = rewriter.builder();
    builder.set_origin(origins[id]);
    if (self.weight != no_node) return builder.constant(graph[self.weight].as<Constant>()->name, values[id]);
    // Only here may a value reach generated code, since it comes from no weight.
    if (is_uniform(values[id])) return builder.add(Fill{first_element(values[id])}, {}, node.type);
    return builder.constant("", values[id]);
  });
  return std::move(rewriter).finish();
}

}  // namespace

std::optional<Graph> fold_constants(const Graph& graph) { return fold_or_leave(graph, nullptr); }

std::optional<Graph> fold_last_constants(const Graph& graph, const PassContext& context) {
  return fold_or_leave(graph, context.pending_weights);
}

}  // namespace wootz::passes
