#include "compiler/cpu/schedules/row_memory.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/codegen/idioms.hpp"

namespace wootz::codegen::cpu {

using namespace ir;

namespace {

// In loads and simple operations. Keeping a value takes a store, a load and room in the cache.
constexpr int cost_worth_keeping = 5;
constexpr size_t most_kept = 4;

class Chooser {
 public:
  Chooser(const Graph& graph, const fusion::Kernel& kernel, size_t outer_axes)
      : graph_(graph),
        idioms_(graph, kernel),
        rows_(kernel.shape.rows().value_or(0)),
        outer_axes_(outer_axes) {}

  // Goes from what is needed towards its operands, so that a kept value saves as much as it can.
  void visit(NodeId operand, size_t sweep) {
    const NodeId id = idioms_.resolved(operand);
    if (!is_computed_in_sweeps(id) || is_kept(id)) return;
    const auto [last_visit, is_new] = last_visits_.try_emplace(id, sweep);
    if (!is_new && std::exchange(last_visit->second, sweep) == sweep) return;

    if (graph_[id].type.dtype == DType::f32 && kept_.size() < most_kept && cost(id) >= cost_worth_keeping) {
      const bool spans_rows = outer_axes_ > 0 && idioms_.is_constant_along(id, outer_axes_ - 1);
      if (spans_rows || !is_new) return kept_.push_back({id, spans_rows});
    }
    for (const NodeId next : graph_[id].operands) visit(next, sweep);
  }

  std::vector<KeptValue> finish() && { return std::move(kept_); }

 private:
  bool is_kept(NodeId id) const { return std::ranges::count(kept_, id, &KeptValue::id) > 0; }

  bool is_computed_in_sweeps(NodeId id) const {
    const Node& node = graph_[id];
    return idioms_.is_member(id) && !node.is<Update>() && product(node.type.shape) != rows_;
  }

  // Stops counting at `enough`.
  int cost(NodeId id, int enough = cost_worth_keeping) const {
    const Node& node = graph_[id];
    if (!idioms_.is_member(id) || is_kept(id)) return is_literal(node) ? 0 : 1;
    if (!is_computed_in_sweeps(id)) return 0;
    if (is_costly(node) || node.is<Gather>()) return enough;
    int total = node.is(ScalarOp::convert) ? 2 : 1;
    for (const NodeId operand : node.operands) {
      if (total < enough) total += cost(idioms_.resolved(operand), enough - total);
    }
    return total;
  }

  const Graph& graph_;
  Idioms idioms_;
  Size rows_;
  size_t outer_axes_;
  std::unordered_map<NodeId, size_t> last_visits_;
  std::vector<KeptValue> kept_;
};

}  // namespace

std::vector<KeptValue> choose_kept_values(const Graph& graph, const fusion::Kernel& kernel,
                                          const LoopAnalysis& loops) {
  Chooser chooser(graph, kernel, loops.outer.size());
  for (size_t sweep = 0; sweep < loops.sweeps.size(); ++sweep) {
    for (const NodeId id : loops.sweeps[sweep].accumulated) chooser.visit(graph[id].operands[0], sweep);
    for (const NodeId id : loops.sweeps[sweep].stored)
      chooser.visit(graph[id].is<Update>() ? graph[id].operands[1] : id, sweep);
  }
  return std::move(chooser).finish();
}

}  // namespace wootz::codegen::cpu
