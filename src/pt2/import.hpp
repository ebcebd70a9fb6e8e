#pragma once

#include "base/bytes.hpp"
#include "ir/graph.hpp"

namespace wootz::pt2 {

// Reads an archive from torch.export.save. The graph's weights point into `archive` and keep it alive.
// The archive is not trusted. Unsupported operations are refused together, each with its Python line.
ir::Graph import_archive(const Bytes& archive);

}  // namespace wootz::pt2
