#include "compiler/ir/assumptions.hpp"

#include <unordered_set>

#include "base/error.hpp"
#include "compiler/ir/type_rule.hpp"

namespace wootz::ir {
namespace {

class Guarder {
 public:
  explicit Guarder(Graph& graph) : graph_(graph) {
    for (const Guard& guard : graph.guards) guarded_.insert(guard.condition);
  }

  void run() {
    for (const NodeId id : graph_.forwards()) {
      if (auto* loop = std::get_if<Loop>(&graph_.nodes[id].op)) {
        Graph body = *loop->body;
        Guarder(body).run();
        loop->body = std::make_shared<const Graph>(std::move(body));
      }
      try {
        for (const Assumption& assumption : assumptions_of(graph_, graph_[id])) guard(id, assumption);
      } catch (const Error& error) {
        fail("invalid graph '{}': {}: {}", escaped(graph_.name), describe_node(graph_, id), error.what());
      }
    }
    for (const auto& [target, value] : graph_.writes) {
      const Shape& shape = graph_[target].type.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        guard(value,
              {equal(graph_[value].type.shape[axis], shape[axis]), "it must fit what it is written to"});
    }
  }

 private:
  void guard(NodeId id, const Assumption& assumption) {
    const auto& [condition, reason] = assumption;
    require(condition != 0, "{}, which can never hold", reason);
    if (condition.is_static() || !guarded_.insert(condition).second) return;
    const Node& node = graph_[id];
    graph_.guards.push_back({condition,
                             fmt::format("{} (for %{} = {}: {})", condition, id, name_of(node.op), reason),
                             node.origin});
  }

  Graph& graph_;
  std::unordered_set<Size, SizeHash> guarded_;
};

}  // namespace

void guard_assumptions(Module& module) {
  for (Graph& graph : module.entries) Guarder(graph).run();
}

}  // namespace wootz::ir
