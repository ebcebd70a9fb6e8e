#pragma once

#include "compiler/ir/provenance.hpp"
#include "formats/onnx/model.hpp"

namespace wootz::onnx {

// "Conv", or "com.microsoft.Attention".
std::string operator_name(const NodeProto& node);
// Its own, or else that of its first output.
std::string_view node_name(const NodeProto& node);

ir::Origin add_source(ir::Provenance& provenance, const NodeProto& node);

}  // namespace wootz::onnx
