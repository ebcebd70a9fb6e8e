#pragma once

#include "compiler/ir/graph.hpp"

namespace wootz::ir {

// For a walk that does much with each node. It asks for one that lies ahead, since a large graph is not in
// the cache, and the hardware's own prefetching starts anew in each page. `direction` is 1 or -1.
inline void prefetch_ahead(const Graph& graph, NodeId id, int direction = 1) {
  constexpr int distance = 12;
  const NodeId ahead = id + direction * distance;
  if (ahead >= graph.size()) return;
  for (size_t offset = 0; offset < sizeof(Node); offset += cache_line_bytes)
    __builtin_prefetch(reinterpret_cast<const char*>(&graph[ahead]) + offset);

  // The node half as far ahead has arrived, so its pointers can be followed.
  const NodeId nearer = id + direction * distance / 2;
  if (const auto* constant = graph[nearer].as<Constant>()) {
    __builtin_prefetch(constant->name.data());
    __builtin_prefetch(constant->data.shape.data());
  }
}

}  // namespace wootz::ir
