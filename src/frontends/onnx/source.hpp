#pragma once

#include "compiler/ir/provenance.hpp"
#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// "Conv", or "com.microsoft.Attention".
std::string operator_name(const NodeProto& node);
// Its own, or else that of its first output.
std::string_view node_name(const NodeProto& node);

// Records a node's name, and its module and Python stack as far as its exporter has left them. What it lacks
// is taken from `caller`, the node that runs its function or subgraph.
ir::Origin add_source(ir::Provenance& provenance, const NodeProto& node,
                      ir::Origin caller = ir::Origin::none);

}  // namespace wootz::onnx
