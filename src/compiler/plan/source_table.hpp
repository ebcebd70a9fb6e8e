#pragma once

#include "compiler/ir/graph.hpp"
#include "runtime/program.hpp"

namespace wootz::plan {

// Where a graph's source operations are in the program's list of them.
class SourceTable {
 public:
  SourceTable(const ir::Provenance& provenance, uint32_t first) : provenance_(provenance), first_(first) {}

  int32_t main(ir::Origin origin) const {
    const std::optional<ir::SourceId> source = provenance_.main_source(origin);
    return source ? static_cast<int32_t>(first_ + *source) : -1;
  }

  std::vector<uint32_t> all(const ir::Graph& graph, const std::vector<ir::NodeId>& nodes) const {
    std::vector<ir::Origin> origins;
    for (const ir::NodeId node : nodes) origins.push_back(graph[node].origin);
    std::vector<uint32_t> sources = provenance_.sources_of(origins);
    for (uint32_t& source : sources) source += first_;
    return sources;
  }

  std::vector<runtime::Share> placed(std::vector<runtime::Share> shares) const {
    for (runtime::Share& share : shares) share.source += first_;
    return shares;
  }

 private:
  const ir::Provenance& provenance_;
  uint32_t first_;
};

}  // namespace wootz::plan
