#include "compiler/ir/loop.hpp"

#include "base/error.hpp"
#include "base/limits.hpp"

namespace wootz::ir {
namespace {

void visit_within(const Graph& graph, int depth, const std::function<void(const Graph&)>& visit) {
  require(depth <= limits::loop_nesting, "loops and branches lie more than {} deep", limits::loop_nesting);
  for (const NodeId id : graph.forwards()) {
    if (const auto* loop = graph[id].as<Loop>()) visit_within(*loop->body, depth + 1, visit);
  }
  visit(graph);
}

}  // namespace

Sizes carried_offsets(const Loop& loop) {
  constexpr int64_t alignment = 64;
  Sizes offsets = {0};
  for (int i = 0; i < loop.carried; ++i) {
    const Type& type = (*loop.body)[loop.body->inputs[i]].type;
    offsets.push_back(offsets.back() +
                      ceil_divide(product(type.shape) * byte_size(type.dtype), alignment) * alignment);
  }
  return offsets;
}

void for_each_graph(const Graph& graph, const std::function<void(const Graph&)>& visit) {
  visit_within(graph, 0, visit);
}

}  // namespace wootz::ir
