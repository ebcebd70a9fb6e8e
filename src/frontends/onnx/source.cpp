#include "frontends/onnx/source.hpp"

namespace wootz::onnx {

std::string operator_name(const NodeProto& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

std::string_view node_name(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

ir::Origin add_source(ir::Provenance& provenance, const NodeProto& node) {
  return provenance.add({.name = std::string(node_name(node)), .target = operator_name(node)});
}

}  // namespace wootz::onnx
