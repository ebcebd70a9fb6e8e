#pragma once

#include <map>
#include <set>

#include "base/array.hpp"
#include "base/bytes.hpp"
#include "compiler/ir/graph.hpp"
#include "formats/zip/zip.hpp"

namespace wootz::pt2 {

// Reads an archive from torch.export.save. The graph's weights point into one that is in memory.
// The archive is not trusted. Unsupported operations are refused together, each with its Python line.
// A weight is state if the graph changes it, or if `shared_state` has its name because another entry point
// does. Source operations are numbered after those that `provenance` has.
ir::Graph import_archive(
    const zip::Source& archive, const std::set<std::string>& shared_state = {},
    const std::shared_ptr<ir::Provenance>& provenance = std::make_shared<ir::Provenance>());

// Reads an ATen graph that is in no archive, as torch.compile has them. parse_bare_graph() has the form of
// `json`. The inputs that `weights` names become constants, and the graph must not write to them. The caller
// checks that each call has the strides of the example, and its axes of size 1, as Dynamo does. A graph that
// draws random numbers is refused.
//
// A call learns sizes only from shapes. So an integer input n that is no axis of another input is passed as a
// uint8 tensor of the shape [max(n, 0), max(-n, 0), 0]. The other integer inputs are not passed at all.
ir::Graph import_graph(std::string_view json, const std::map<std::string, Array>& weights);

}  // namespace wootz::pt2
