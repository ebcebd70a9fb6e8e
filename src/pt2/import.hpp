#pragma once

#include <set>

#include "base/bytes.hpp"
#include "ir/graph.hpp"

namespace wootz::pt2 {

// Reads an archive from torch.export.save. The graph's weights point into `archive` and keep it alive.
// The archive is not trusted. Unsupported operations are refused together, each with its Python line.
// A weight is state if the graph changes it, or if `shared_state` has its name because another entry point
// does. Source operations are numbered after those that `provenance` has.
ir::Graph import_archive(
    const Bytes& archive, const std::set<std::string>& shared_state = {},
    const std::shared_ptr<ir::Provenance>& provenance = std::make_shared<ir::Provenance>());

}  // namespace wootz::pt2
